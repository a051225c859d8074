// What is shown and chosen, the history, and the keys.

const HISTORY_DELAY = 150, SIDEWAYS_STEP = 120, ENTRY_POINTS = /^(w?main|w?WinMain|main\.main|MAIN__|\w+::main|DllMain)$/;
let shown, current, currentDepth, loaded, pendingHash, visits = 0;

function listingOf(owner) {
  if (loaded?.owner !== owner) loaded = { owner, listing: loadListing(owner) };
  return loaded.listing;
}

function showFunction(listing) {
  const { owner, code } = (shown = listing);
  showPanes(listing);
  fill(byId("name"), [nameElement(owner.name)]);
  const count = (test, words) => [code.filter(test).length].filter(Boolean).map((number) => `${number} ${words}`);
  const counts = [`${code.length} instructions`, ...count((it) => it.frames.length > 1, "inlined"), ...count((it) => !it.frames[0].line, "with no line")];
  byId("summary").textContent = [counts.join(", "), program.summary].filter(Boolean).join("; ");
  document.title = `${owner.name} – ${program.title}`;
  markResults();
}

/** Browsers limit how often a page may change its address, and a held key would pass that. */
function keepPlace() {
  if (pendingHash) history.replaceState(null, "", pendingHash);
  pendingHash = undefined;
}

function choose(instruction, depth = instruction.home) {
  [current, currentDepth] = [instruction, depth];
  markRows(shown, instruction, depth);
  showInstruction(shown, instruction);
  showStack(instruction, depth);
  showVariables(instruction, depth);
  if (!pendingHash) setTimeout(keepPlace, HISTORY_DELAY);
  pendingHash = hashOf(shown.owner, instruction.position, depth === instruction.home ? undefined : depth);
}

function chooseLine(line, index = instructionsOf(line)[0]) {
  choose(shown.code[index], shown.code[index].frames.findIndex((frame) => frame.line === line));
}

function firstFunction() {
  const own = functions.filter((it) => it.isOwn && it.size);
  const largest = own.reduce((most, it) => (it.size > most.size ? it : most), own[0]);
  // Rust's own `main` has a crate's name in front, and that of C beside it has no source.
  return own.find((it) => ENTRY_POINTS.test(it.name)) ?? largest ?? functions.find((it) => ENTRY_POINTS.test(it.name)) ?? functions[0];
}

async function visit() {
  pendingHash = undefined;
  const own = ++visits;
  const hash = location.hash;
  const place = placeOf(hash);
  const { owner, position, depth } = place ?? { owner: shown?.owner ?? firstFunction() };
  if (!owner) return;
  const listing = await listingOf(owner);
  if (own !== visits) return;
  if (listing !== shown) showFunction(listing);
  const instruction = listing.instructionAt(position ?? owner.entry);
  if (instruction) choose(instruction, instruction.frames[depth] ? depth : undefined);
  if (hash && !place) fill(byId("here"), [span("alarm", `This page has no ${hash.slice(1)}.`)]);
}

/** Goes to a place, from which Back returns. */
function go(hash) {
  keepPlace();
  if (hash !== location.hash) history.pushState(null, "", hash);
  visit();
}

function moveAmongLines(step) {
  const lines = shown.files.flatMap(({ used }) => [...used.values()].sort((a, b) => a.number - b.number));
  const next = lines[Math.min(Math.max(lines.indexOf(current.frames[currentDepth].line) + step, 0), lines.length - 1)];
  if (next) chooseLine(next);
}

const moveAmongFrames = (step) => choose(current, Math.min(Math.max(currentDepth + step, 0), current.frames.length - 1));
const moveAmongInstructions = (step) => choose(shown.code[Math.min(Math.max(current.index + step, 0), shown.code.length - 1)]);

function move(step) {
  const moves = { search: moveAmongResults, source: moveAmongLines, stack: moveAmongFrames, variables: moveAmongVariables };
  (moves[document.activeElement.id] ?? moveAmongInstructions)(step);
}

function moveWithinLine(step) {
  const { line } = current.frames[currentDepth];
  const all = line && instructionsOf(line);
  if (line) chooseLine(line, all.at((all.indexOf(current.index) + step) % all.length));
}

function goSideways({ shiftKey }, step) {
  const pane = document.activeElement === byId("source") ? "source" : "code";
  shiftKey ? byId(pane).scrollBy(step * SIDEWAYS_STEP, 0) : byId(step < 0 ? "source" : "code").focus();
}

/** A browser may deny a page its storage, and then the theme lasts until the page is closed. */
function withStorage(action) {
  try {
    return action(localStorage);
  } catch {
    return undefined;
  }
}

function changeTheme() {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  withStorage((storage) => storage.setItem("dbgforge-theme", style.colorScheme));
}

const pageLength = () => Math.max(1, Math.floor(byId("code").clientHeight / ROW_HEIGHT) - 2);
const moveKeys = { ArrowDown: () => move(1), ArrowUp: () => move(-1), PageDown: () => move(pageLength()), PageUp: () => move(-pageLength()) };
const searchKeys = { ...moveKeys, Enter: () => searched.then(() => openResult(active)), Escape: () => byId("code").focus() };
const keys = {
  ...moveKeys,
  Home: () => move(-Infinity),
  End: () => move(Infinity),
  ArrowLeft: (event) => goSideways(event, -1),
  ArrowRight: (event) => goSideways(event, 1),
  Enter: () => current.links[0] && go(current.links[0].hash),
  n: () => moveWithinLine(1),
  p: () => moveWithinLine(-1),
  u: () => moveAmongFrames(1),
  d: () => moveAmongFrames(-1),
  t: changeTheme,
  "/": () => byId("search").select(),
  "?": () => byId("keys").togglePopover(),
};

document.onkeydown = (event) => {
  const action = (event.target === byId("search") ? searchKeys : keys)[event.key];
  const isTheBrowser = event.ctrlKey || event.metaKey || event.altKey || (event.key === "Enter" && event.target.matches("a, button"));
  if (!action || !current || isTheBrowser) return;
  event.preventDefault();
  action(event);
};
// A click in a row has chosen that row before it gets here, so Back returns to the branch.
document.onclick = (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  byId("code").focus();
  go(link.hash);
};
window.onpopstate = visit;
window.onpagehide = keepPlace;
byId("search").oninput = () => (searched = search());
byId("search").onfocus = byId("search").onblur = markResults;
// The search box keeps the focus, so the rows stay where the click began.
byId("functions").onmousedown = (event) => event.preventDefault();
byId("theme").onclick = changeTheme;
document.documentElement.style.colorScheme = withStorage((storage) => storage.getItem("dbgforge-theme")) ?? "";
document.title = byId("title").textContent = program.title;
byId("code").focus();
let searched = visit().then(search);
