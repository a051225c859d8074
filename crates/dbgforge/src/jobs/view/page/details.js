// What is known at the chosen instruction: the branches to it, its inline stack and its variables.

function showInstruction({ owner }, instruction) {
  const { position, comesFrom, loops } = instruction;
  const parts = [span("faint", `0x${addressOf(owner, position)}  `), ...operands(instruction)];
  if (loops) parts.push(span("faint", `  in ${loops === 1 ? "a loop" : `${loops} loops`}`));
  if (comesFrom.length) parts.push(span("faint", "  from"));
  for (const branch of comesFrom) parts.push(" ", anchor(hashOf(owner, branch.position), `0x${addressOf(owner, branch.position)}`));
  if (byId("here").contains(document.activeElement)) byId("here").focus();
  fill(byId("here"), parts);
}

const frameClass = ({ line }) => (line?.file.isOwn ? "item own" : "item");

let stackShown;

function showStack(instruction, chosen) {
  const top = instruction === stackShown ? byId("stack").scrollTop : 0;
  stackShown = instruction;
  const rows = instruction.frames.map((frame, depth) => {
    const { name, line } = frame;
    const row = element("div", frameClass(frame), nameElement(name), span("faint", placeName(line)), span("path", line?.file.path ?? ""));
    row.classList.toggle("current", depth === chosen);
    row.onclick = () => choose(instruction, depth);
    return row;
  });
  fill(byId("stack"), [element("h3", "", "Inline stack"), ...rows]).scrollTop = top;
  reveal(byId("stack"), rows[chosen]);
}

function variableRows({ scopes }, index) {
  return scopes.toReversed().flatMap((scope) => scope.variables).flatMap(([name, type, places]) => {
    const place = places.find(([first, end]) => first <= index && index < end);
    if (!place) return [];
    const typeName = nameElement(type);
    typeName.classList.add("type");
    return [element("div", "item variable", element("b", "", name), span("name", span("base", place[2])), typeName)];
  });
}

function showVariables({ frames, index }, chosen) {
  const rows = frames.flatMap((frame, depth) => {
    const variables = variableRows(frame, index);
    const heading = element("div", `${frameClass(frame)} frame${depth === chosen ? " chosen current" : ""}`, nameElement(frame.name));
    if (!variables.length && depth === chosen) variables.push(element("div", "item variable faint", "None has a known place here."));
    return variables.length ? [heading, ...variables] : [];
  });
  const pane = fill(byId("variables"), [element("h3", "", "Variables"), ...rows]);
  const heading = pane.querySelector(".chosen");
  pane.scrollTop = 0;
  if (heading !== rows[0]) pane.scrollTop = heading.getBoundingClientRect().top - pane.getBoundingClientRect().top;
}

function moveAmongVariables(step) {
  const rows = [...byId("variables").querySelectorAll(".item")];
  const index = rows.findIndex((row) => row.classList.contains("current"));
  const next = rows[Math.min(Math.max(index + step, 0), rows.length - 1)];
  rows[index].classList.remove("current");
  next.classList.add("current");
  reveal(byId("variables"), next);
}
