"""Writes functions with loops, joins, changes of type and names that only some paths assign."""

import random

NAMES = "abcdefg"
KINDS = ["int"] * 4 + ["number"] * 4 + ["bool", "array", "array", "text", "pair"]


class Writer:
    def __init__(self, seed):
        self.random, self.lines, self.loops = random.Random(seed), [], 0

    def pick(self, known, *kinds):
        names = [name for name, kind in known.items() if kind in kinds]
        return self.random.choice(names) if names else str(self.random.randint(1, 9))

    def expression(self, kind, known):
        whole, number = self.pick(known, "int"), self.pick(known, "int", "number")
        small = self.random.randint(2, 9)
        array, text = self.pick(known, "array"), self.pick(known, "text")
        choices = {
            "int": [str(small), whole, f"({whole} * {small} + {self.pick(known, 'int')}) % 101"],
            "number": [f"{small}.25", number, f"{number} * 0.5 + {whole}", f"{whole} - {number} / 4"],
            "bool": [f"{number} > {small}", f"{whole} % 2 == 0"],
            "array": [f"np.full(3, {number} + 0.5)", f"np.full(2, {small}.0)"],
            "text": [f'"t{small}"', f'"u{small}" if {whole} > 4 else "v"'],
            "pair": [f"({whole} + 1, {number} + 0.5)"],
        }
        if array in known:
            choices["number"].append(f"{array}[1]")
            choices["array"].append(array)
        if text in known:
            choices["int"].append(f"len({text})")
        return self.random.choice(choices[kind])

    def block(self, known, fixed, depth, in_loop):
        """`known` has the kinds of the names that may be read. Those in `fixed` must keep theirs."""
        indent = "    " * depth
        for _ in range(self.random.randint(2, 4) if depth > 1 else 9):
            choice = self.random.random()
            if choice < 0.15 and depth < 4:
                self.lines.append(f"{indent}if {self.expression('bool', known)}:")
                one, other = dict(known), dict(known)
                self.block(one, fixed, depth + 1, in_loop)
                if in_loop and self.random.random() < 0.3:
                    self.lines.append(f"{indent}    {self.random.choice(['break', 'continue'])}")
                if self.random.random() < 0.5:
                    self.lines.append(f"{indent}else:")
                    self.block(other, fixed, depth + 1, in_loop)
                known.clear()
                known.update({name: kind for name, kind in one.items() if other.get(name) == kind})
            elif choice < 0.3 and depth < 3:
                self.loop(known, depth)
            elif choice < 0.4 and (array := self.pick(known, "array")) in known:
                self.lines.append(f"{indent}{array}[0] = {self.expression('number', known)}")
            else:
                name = self.random.choice(NAMES)
                kind = known[name] if name in fixed else self.random.choice(KINDS)
                while (value := self.expression(kind, known)) == name:
                    pass
                self.lines.append(f"{indent}{name} = {value}")
                known[name] = kind

    def loop(self, known, depth):
        indent, counter = "    " * depth, f"i{self.loops}"
        self.loops += 1
        if self.random.random() < 0.7:
            self.lines.append(f"{indent}for {counter} in range({self.pick(known, 'int')} % 4):")
        else:
            self.lines += [f"{indent}{counter} = 0", f"{indent}while {counter} < 2:", f"{indent}    {counter} += 1"]
        self.block({**known, counter: "int"}, set(known), depth + 1, True)


def module(seeds):
    lines = ["import numpy as np", "from comparison.modes import jit"]
    for seed in range(seeds):
        writer, known = Writer(seed), {"a": "int", "b": "number", "c": "array"}
        writer.block(known, set(), 1, False)
        lines += ["@jit()", f"def seeded{seed}(a, b, c):", *writer.lines, f"    return {writer.pick(known, 'int')}"]
    listed = ", ".join(f"(seeded{seed}, {seed + 3}, 1.5, np.arange(3.0))" for seed in range(seeds))
    return "\n".join([*lines, "def calls():", f"    return [{listed}]", ""])
