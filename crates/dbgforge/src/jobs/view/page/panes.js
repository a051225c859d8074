// The source and the instructions.

const CONTEXT_LINES = 2, ROWS_IN_GROUP = 64, ROW_HEIGHT = 20, DEEPEST_LOOP = 5, NAME_WIDTH = 46;

function colour(row, line) {
  row.classList.add("linked");
  row.style.setProperty("--hue", line.hue);
}

function sourceRow(number, text, line) {
  const [own, inlined] = [line?.own.length, line?.inlined.length];
  const counts = [span("count", own || ""), span("count-inlined", inlined ? `+${inlined}` : "")];
  const row = element("div", line ? "row" : "row context", span("number", number), ...counts, span("text", text));
  if (line) {
    counts.forEach((count) => (count.title = `${own} instructions of its own, and ${inlined} inlined into it`));
    colour((line.row = row), line);
    row.onclick = () => chooseLine(line);
  }
  return row;
}

function sourceRows({ file, used, lines: texts, alarm }) {
  const path = span("name", element("b", "", file.name), span("base faint", file.path.slice(0, -file.name.length)));
  path.title = file.path;
  const rows = [element("div", "file", path, element("div", "alarm", alarm))];
  const near = new Set(used.keys());
  for (const number of used.keys()) {
    for (let other = number - CONTEXT_LINES; other <= number + CONTEXT_LINES; other++) if (other in texts) near.add(other);
  }
  [...near].sort((a, b) => a - b).forEach((number, index, all) => {
    if (index && all[index - 1] + 1 < number) rows.push(element("div", "gap", "⋯"));
    rows.push(sourceRow(number, texts[number] ?? "", used.get(number)));
  });
  return fill(element("div"), rows);
}

/** Its text with the links. A callee is spelled as the list of functions has it. */
function operands({ text, links }) {
  if (!links.length) return [text];
  const [, plain, symbol] = text.match(/^(.*?)(?:  <(.*)>)?$/s);
  const words = plain.split(" ");
  const parts = words.map((word, index) => {
    const link = links.find((it) => it.word === index);
    if (!link) return word;
    // Only a bare address gives way to a name.
    const name = word.startsWith("0x") ? (link.name ?? symbol) : undefined;
    return anchor(link.hash, name ? nameElement(name) : word);
  });
  return parts.flatMap((part, index) => (index ? [" ", part] : [part]));
}

function placeLabel({ frames, home }, before) {
  const [line, inner] = [frames[home].line, frames[0].line];
  const label = span("place");
  if (before && before.frames[before.home].line === line && before.frames[0].line === inner) return label;
  const isNew = !before || before.frames[before.home].line !== line;
  if (isNew) label.append(...(line ? [span("file-name", line.file.name), `:${line.number}`] : ["no line"]));
  if (home) label.append(span("inner", ` › ${placeName(inner)}`));
  return label;
}

function codeRow(listing, instruction, shared) {
  const { index, position, frames, home, loops, startsLoop, comesFrom } = instruction;
  const address = addressOf(listing.owner, position).padStart(4, "0");
  const flow = span("flow", startsLoop ? "↻" : comesFrom.length ? "▸" : "");
  if (loops) flow.style.setProperty("--depth", Math.min(loops, DEEPEST_LOOP));
  const number = span("number", span("address-head", address.slice(0, shared)), address.slice(shared));
  const row = element("div", home ? "row inlined" : "row", number, flow, span("text", ...operands(instruction)), placeLabel(instruction, listing.code[index - 1]));
  row.querySelectorAll("a").forEach((link) => (link.tabIndex = -1));
  frames[home].line ? colour(row, frames[home].line) : row.classList.add("lineless");
  row.onclick = () => choose(instruction);
  return (instruction.row = row);
}

function showPanes(listing) {
  const { owner, code } = listing;
  const longest = (measure) => code.reduce((most, it) => Math.max(most, measure(it)), 0);
  // A narrow pane hides the digits that all addresses share.
  const [first, last] = [code[0], code.at(-1)].map((it) => (it ? addressOf(owner, it.position) : ""));
  let shared = 0;
  while (first.length === last.length && shared < first.length - 4 && first[shared] === last[shared]) shared++;
  const width = first.length + 10 + longest(({ text, links }) => (links.length ? Math.min(text.length, NAME_WIDTH) : text.length));
  const groups = [];
  for (let start = 0; start < code.length; start += ROWS_IN_GROUP) {
    const rows = code.slice(start, start + ROWS_IN_GROUP).map((it) => codeRow(listing, it, shared));
    groups.push(element("div", "rows", ...rows));
    Object.assign(groups.at(-1).style, { width: `${width}ch`, height: `${rows.length * ROW_HEIGHT}px` });
  }
  byId("code").style.setProperty("--deepest", Math.min(DEEPEST_LOOP, longest((it) => it.loops)));
  fill(byId("code"), groups).scrollTo(0, 0);
  fill(byId("source"), [fill(element("div", "rows"), listing.files.map(sourceRows))]).scrollTo(0, 0);
}

let markedRows = [];

/** Marks the line of a frame, its own instructions and those inlined into it, and the lines of the other frames. */
function markRows(listing, instruction, depth) {
  markedRows.forEach((row) => row.classList.remove("chosen", "within", "current"));
  const { line } = instruction.frames[depth];
  const rowsOf = (indexes = []) => indexes.map((index) => listing.code[index].row);
  const marks = {
    within: [...rowsOf(line?.inlined), ...instruction.frames.map((frame) => frame.line?.row)],
    chosen: [...rowsOf(line?.own), line?.row],
    current: [instruction.row, line?.row],
  };
  markedRows = Object.values(marks).flat().filter(Boolean);
  for (const [name, rows] of Object.entries(marks)) rows.forEach((row) => row?.classList.add(name));
  reveal(byId("code"), instruction.row);
  if (line) reveal(byId("source"), line.row, line.row.parentElement.firstChild.offsetHeight);
}
