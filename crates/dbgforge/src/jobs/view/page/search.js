// The list of functions.

const FIRST_RESULTS = 200, NAMES_WITH_HOSTS = 20;
let results = [], active = 0, hasMoved = false, searches = 0, onlyInlined;

/** The functions that have no code of their own, each with its copies. */
async function inlinedFunctions() {
  const names = new Set(functions.map((it) => it.name));
  return (await inlinedRecord()).filter(([name]) => !names.has(name)).map(([name, all]) => {
    const copies = all.map(([number, scope]) => ({ owner: functions[number], scope })).sort((a, b) => b.owner.isOwn - a.owner.isOwn);
    return { name, copies, isOwn: all.some((copy) => copy[2]) };
  });
}

/** Where a word's pieces, which had `*` between them, first stand in a text in their order. */
function spanOf(pieces, text, from = 0) {
  let [start, end] = [undefined, from];
  for (const piece of pieces) {
    const index = text.indexOf(piece, end);
    if (index < 0) return undefined;
    [start, end] = [start ?? index, index + piece.length];
  }
  return [start ?? from, end];
}

/** Those that have every word. Exact names come first, and among equals the user's, and then the short ones. */
function matching(candidates, query) {
  const lower = query.toLowerCase();
  const words = lower.split(/\s+/).map((word) => word.split("*").filter(Boolean));
  const hasAll = (candidate) => words.every((word) => spanOf(word, (candidate.lower ??= candidate.name.toLowerCase())));
  return candidates.filter(hasAll).map((candidate) => {
    const { name } = candidate;
    const base = (candidate.base ??= baseName(name));
    const isInBase = Boolean(spanOf(words.at(-1), base.toLowerCase()));
    const tests = [name === query, base === query, name.endsWith(`::${query}`), base.toLowerCase() === lower, isInBase, true];
    return { ...candidate, rank: tests.indexOf(true), word: words.at(-1), isInBase };
  }).sort((a, b) => a.rank - b.rank || b.isOwn - a.isOwn || a.name.length - b.name.length);
}

async function find(query) {
  const entry = (it) => ({ ...it, owner: functions[it.number], note: it.size });
  if (!query) return functions.toSorted((a, b) => b.isOwn - a.isOwn).map(entry);
  // WinDbg writes a tick between the halves of an address.
  const digits = query.replace("`", "").match(/^(?:0x([\da-f]+)|([\da-f]{4,}))$/i);
  const places = digits ? placesAt(BigInt(`0x${digits[1] ?? digits[2]}`)) : [];
  const found = matching([...functions, ...(await (onlyInlined ??= inlinedFunctions()))], query);
  const named = found.flatMap((it, index) => {
    if (!it.copies) return [entry(it)];
    return index < NAMES_WITH_HOSTS ? it.copies.slice(0, it.rank < 4 ? Infinity : 1).map((copy) => ({ ...it, ...copy })) : [{ ...it, ...it.copies[0] }];
  });
  return [...places.map((place) => ({ ...place.owner, ...place, note: `0x${addressOf(place.owner, place.position)}` })), ...named];
}

/** Of several matches the one in the base name, or else the first. */
function matchIn({ name, lower, word, isInBase }) {
  return word && spanOf(word, lower, isInBase ? piecesOf(name).find((piece) => piece.kind === "base")?.start : 0);
}

function option(number, className, ...children) {
  const row = element("div", `item ${className}`, ...children);
  Object.assign(row, { id: `result-${number}`, role: "option", onclick: () => openResult(number) });
  return row;
}

function resultRow(result, number) {
  const note = result.copies ? span("faint host name", span("base", `inlined in ${baseName(result.owner.name)}`)) : span("faint", result.note);
  note.title = result.copies ? `Inlined in ${result.owner.name}` : "";
  return option(number, result.isOwn ? "own" : "", nameElement(result.name, matchIn(result)), note);
}

function listResults(count) {
  const rows = results.slice(0, count).map(resultRow);
  if (results.length > count) rows.push(option(count, "own", `Show all ${results.length}`));
  fill(byId("functions"), rows.length ? rows : [element("div", "item", "No function matches.")]);
  markResults();
}

function markResults() {
  const list = byId("functions");
  list.querySelectorAll(".current, .active").forEach((row) => row.classList.remove("current", "active", "whole"));
  const isShown = ({ owner, copies }) => owner === shown?.owner && !copies;
  byId(`result-${results.findIndex(isShown)}`)?.classList.add("current");
  const row = document.activeElement === byId("search") ? byId(`result-${active}`) : undefined;
  byId("search").setAttribute("aria-activedescendant", row?.id ?? "");
  row?.classList.add("active", ...(hasMoved ? ["whole"] : []));
  if (row) reveal(list, row);
}

async function search() {
  const own = ++searches;
  const found = await find(byId("search").value.trim());
  if (own !== searches) return;
  [results, active, hasMoved] = [found, 0, false];
  listResults(FIRST_RESULTS);
  byId("functions").scrollTop = 0;
}

function moveAmongResults(step) {
  hasMoved = true;
  active = Math.min(Math.max(active + step, 0), byId("functions").childElementCount - 1);
  markResults();
}

async function openResult(number) {
  if (number === FIRST_RESULTS && byId("functions").lastChild.textContent === `Show all ${results.length}`) return listResults(Infinity);
  if (!results[number]) return;
  const { owner, position, scope } = results[number];
  const listing = await listingOf(owner);
  const isCopy = (frame) => frame.scope === scope;
  const instruction = scope ? listing.code.find((it) => it.frames.some(isCopy)) : listing.instructionAt(position ?? owner.entry);
  byId("code").focus();
  if (instruction) go(hashOf(owner, instruction.position, scope && instruction.frames.findIndex(isCopy)));
}
