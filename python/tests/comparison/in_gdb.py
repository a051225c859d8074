"""gdb runs this. At each line of marks.json it notes what every name shows, as the printers give it."""

import json
from itertools import islice

import gdb

ABSENT = "absent"
stops = []


def plain(value):
    printer = gdb.default_visualizer(value)
    if hasattr(printer, "children"):
        # A wrong array may be of any size.
        return [plain(child) for _, child in islice(printer.children(), 20)]
    if printer:
        shown = printer.to_string()
        if isinstance(shown, gdb.Value):
            return plain(shown)
        return int(shown) if shown.lstrip("-").isdigit() else shown
    ty = value.type.strip_typedefs()
    if ty.code == gdb.TYPE_CODE_STRUCT:
        return [plain(value[field]) for field in ty.fields()]
    if ty.code == gdb.TYPE_CODE_ARRAY:
        return [plain(value[index]) for index in range(ty.range()[1] + 1)]
    if ty.code == gdb.TYPE_CODE_FLT:
        return float(value)
    return int(value) if ty.code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_BOOL) else str(value)


def shown(frame, symbol):
    try:
        value = frame.read_var(symbol)
        return ABSENT if value.is_optimized_out or plain(value) == "<optimized out>" else plain(value)
    except Exception as error:
        return f"error: {error}"


class Mark(gdb.Breakpoint):
    def __init__(self, file, line, function):
        super().__init__(f"{file}:{function or line}", internal=True)
        self.file, self.line = file, line

    def stop(self):
        frame = gdb.selected_frame()
        # A breakpoint on a line without code moves to the next. The function of a comprehension has other names.
        if frame.find_sal().line == self.line and "listcomp" not in frame.name():
            values, block = {}, frame.block()
            while not block.is_static:
                values = {it.name: shown(frame, it) for it in block if it.is_variable or it.is_argument} | values
                block = block.superblock
            stops.append([self.file, self.line, values])
        return False


gdb.execute("run")
with open("marks.json") as file:
    marks = [Mark(*mark) for mark in json.load(file)]
gdb.execute("continue")
with open("stops.json", "w") as file:
    json.dump(stops, file)
