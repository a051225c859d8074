"use strict";
const CONTEXT_LINES = 2, LISTED_FUNCTIONS = 200, GOLDEN_ANGLE = 137.5;
const byId = (id) => document.getElementById(id);
// The functions, then the files, then the index.
const records = byId("data").textContent.trimEnd().split("\n");
const { title, functions } = JSON.parse(records.pop());
const files = new Map();
// The function that is shown; its rows and instructions by line; and the chosen instruction.
let shown, shownNumber, lines, codeRows, current;

function file(number) {
  if (!files.has(number)) files.set(number, JSON.parse(records[functions.length + number]));
  return files.get(number);
}

// The file's text only ever becomes text nodes.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function fill(id, children) {
  const fragment = document.createDocumentFragment();
  children.forEach((child) => fragment.append(child));
  byId(id).replaceChildren(fragment);
}

const placeName = (at) => (at ? `${file(at[0]).path.split(/[\\/]/).pop()}:${at[1]}` : "no line");

function listFunctions() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const found = functions.flatMap(([name], number) => (words.every((word) => name.toLowerCase().includes(word)) ? [number] : []));
  const rows = found.slice(0, LISTED_FUNCTIONS).map((number) => {
    const [name, size] = functions[number];
    const button = element("button", number === shownNumber ? "chosen" : "", element("span", "", name), element("span", "faint", size));
    button.title = name;
    button.onclick = () => showFunction(number);
    return button;
  });
  if (found.length !== rows.length || !rows.length) rows.push(element("p", "faint", rows.length ? `and ${found.length - rows.length} more` : "No function matches."));
  fill("functions", rows);
}

function link(row, line) {
  row.classList.add("linked");
  row.style.setProperty("--hue", line.hue);
}

function sourceRows(number, used) {
  const { path, lines: text, alarm } = file(number);
  const rows = [element("div", "file", path, element("span", "alarm", alarm))];
  const near = new Set(used);
  for (const line of used) {
    for (let other = line - CONTEXT_LINES; other <= line + CONTEXT_LINES; other++) if (other in text) near.add(other);
  }
  [...near].sort((a, b) => a - b).forEach((line, index, all) => {
    if (index && all[index - 1] + 1 < line) rows.push(element("div", "gap", "⋮"));
    const own = lines.get(`${number},${line}`);
    const count = element("span", "count", own ? `${own.instructions.length}×` : "");
    const row = element("div", own ? "row" : "row context", element("span", "number", line), count, element("span", "text", text[line] ?? ""));
    if (own) {
      link((own.row = row), own);
      row.onclick = () => choose(own.instructions[0]);
    }
    rows.push(row);
  });
  return rows;
}

function showFunction(number) {
  [shown, shownNumber, lines] = [JSON.parse(records[number]), number, new Map()];
  const used = new Map();
  codeRows = shown.code.map(([address, text, at], index) => {
    const startsRun = String(at) !== String(shown.code[index - 1]?.[2]);
    const place = element("span", "place", startsRun || !at ? placeName(at) : "");
    const row = element("div", at ? "row" : "row lineless", element("span", "number", address), element("span", "text", text), place);
    row.onclick = () => choose(index);
    if (!at) return row;
    if (!lines.has(String(at))) {
      lines.set(String(at), { instructions: [], hue: (250 + lines.size * GOLDEN_ANGLE) % 360 });
      used.set(at[0], used.get(at[0]) ?? []).get(at[0]).push(at[1]);
    }
    lines.get(String(at)).instructions.push(index);
    link(row, lines.get(String(at)));
    return row;
  });
  fill("code", codeRows);
  fill("source", [...used].flatMap(([number, own]) => sourceRows(number, own)));
  byId("name").textContent = byId("name").title = shown.name;
  byId("summary").textContent = `${shown.code.length} instructions, ${shown.code.filter((it) => !it[2]).length} with no line`;
  listFunctions();
  choose(Math.min(0, shown.code.length - 1));
}

function choose(index) {
  document.querySelectorAll(".row.chosen, .row.current").forEach((row) => row.classList.remove("chosen", "current"));
  const [stack, variables] = [[], []];
  if ((current = index) >= 0) {
    let [, , at, scope] = shown.code[index];
    const line = lines.get(String(at));
    if (line) [line.row, ...line.instructions.map((it) => codeRows[it])].forEach((row) => row.classList.add("chosen"));
    codeRows[index].classList.add("current");
    [line?.row, codeRows[index]].forEach((row) => row && reveal(row));
    for (let isDone = false; !isDone; scope = shown.scopes[scope].parent) {
      const { inlined, variables: own } = shown.scopes[scope];
      for (const [name, type, places] of own) {
        const place = places.find(([first, end]) => first <= index && index < end);
        if (place) variables.push(element("div", "", element("b", "", name), element("span", "", place[2]), element("span", "faint", type)));
      }
      isDone = scope === 0;
      if (inlined || isDone) stack.push(element("div", "", element("b", "", inlined ? inlined[0] : shown.name), element("span", "", placeName(at))));
      if (inlined) at = inlined[1];
    }
  }
  fill("stack", stack);
  fill("variables", variables.length ? variables : [element("div", "faint", "None has a known place here.")]);
}

function reveal(row) {
  const [pane, own] = [row.parentElement, row].map((it) => it.getBoundingClientRect());
  if (own.top < pane.top + 2 * own.height || own.bottom > pane.bottom) row.parentElement.scrollTop += own.top - pane.top - pane.height / 3;
}

// Among the source lines if that side has the focus, else among the instructions.
function move(step) {
  if (document.activeElement !== byId("source")) return codeRows[current + step] && choose(current + step);
  const rows = [...byId("source").querySelectorAll(".linked")];
  rows[rows.findIndex((row) => row.classList.contains("chosen")) + step]?.click();
}

function nextOfLine() {
  const same = lines.get(String(shown.code[current]?.[2]))?.instructions;
  if (same) choose(same.find((index) => index > current) ?? same[0]);
}

function changeTheme() {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

const keys = {
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  ArrowLeft: () => byId("source").focus(),
  ArrowRight: () => byId("code").focus(),
  n: nextOfLine,
  t: changeTheme,
  "/": () => byId("search").select(),
};
const searchKeys = {
  Enter: () => (byId("functions").querySelector("button")?.click(), byId("code").focus()),
  Escape: () => byId("code").focus(),
};
document.onkeydown = (event) => {
  const action = (event.target === byId("search") ? searchKeys : keys)[event.key];
  if (!action || !shown || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
};
byId("search").oninput = listFunctions;
byId("theme").onclick = changeTheme;
document.title = byId("title").textContent = title;
functions.length ? showFunction(Math.max(0, functions.findIndex(([name]) => name === "main"))) : listFunctions();
