// Making elements. The program's text only ever becomes text nodes.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const span = (className, ...children) => element("span", className, ...children);

function fill(parent, children) {
  const fragment = document.createDocumentFragment();
  children.forEach((child) => fragment.append(child));
  parent.replaceChildren(fragment);
  return parent;
}

function anchor(hash, ...children) {
  const made = element("a", "", ...children);
  made.href = hash;
  return made;
}

/** A name's pieces in their order, each a "scope", the "arguments" between brackets, or the "base" name. */
function piecesOf(name) {
  const pieces = [];
  let [start, depth, base] = [0, 0, 0];
  const cutAt = (end, kind) => {
    if (end > start) pieces.push({ start, end, kind });
    start = end;
  };
  for (const { 0: token, index } of name.matchAll(/operator\s*(?:<=>|<<=?|>>=?|->|[<>]=?|\(\))|->|::|[<>()]/g)) {
    if ((token === "<" || token === "(") && depth++ === 0) cutAt(index + 1, "base");
    if ((token === ">" || token === ")") && depth > 0 && --depth === 0) cutAt(index, "arguments");
    if (token === "::" && depth === 0) base = index;
  }
  cutAt(name.length, "base");
  return pieces.flatMap(({ start, end, kind }) => {
    if (kind === "arguments" || start >= base) return [{ start, end, kind }];
    return [{ start, end: Math.min(end, base), kind: "scope" }, { start: base, end, kind }].filter((it) => it.start < it.end);
  });
}

function baseName(name) {
  const base = piecesOf(name).find((piece) => piece.kind === "base");
  return name.slice(base?.start, base?.end).replace(/^::|(?<!operator<?)[<(]$/g, "");
}

/** Template arguments, which are hidden but for a short first one. */
function argumentNodes(text, isFirst) {
  const SHORT = 14;
  if (text.length <= SHORT) return [text];
  const kept = (isFirst && text.match(/^[^<>(),]{1,14}, /)?.[0]) || "";
  return [kept, span("ellipsis"), span("arguments", text.slice(kept.length))];
}

/** A name that shrinks in its middle. The characters from `from` to `to` are marked, and stay in sight. */
function nameElement(name, [from, to] = [0, 0]) {
  const made = span("name");
  made.title = name;
  let group = "scope";
  for (const { start, end, kind } of piecesOf(name)) {
    if (kind !== "arguments") group = kind;
    const cuts = [start, ...[from, to].map((cut) => Math.min(Math.max(cut, start), end)), end];
    for (const part of [0, 1, 2]) {
      const text = name.slice(cuts[part], cuts[part + 1]);
      if (!text) continue;
      if (part === 1) made.append(element("mark", "", text));
      else if (made.lastChild?.className !== group) made.append(span(group));
      if (part !== 1) made.lastChild.append(...(kind === "arguments" ? argumentNodes(text, cuts[part] === start) : [text]));
    }
  }
  return made;
}

/** Scrolls only up or down, and only if the row is out of sight or under a heading. */
function reveal(pane, row, margin = 0) {
  const [outer, inner] = [pane, row].map((it) => it.getBoundingClientRect());
  const [above, below] = [outer.top + margin - inner.top, inner.bottom - outer.top - pane.clientHeight];
  if (above > 2 * inner.height || below > 2 * inner.height) pane.scrollTop += inner.top - outer.top - Math.max(margin, (pane.clientHeight - inner.height) / 3);
  else if (above > 0) pane.scrollTop -= above;
  else if (below > 0) pane.scrollTop += below;
}
