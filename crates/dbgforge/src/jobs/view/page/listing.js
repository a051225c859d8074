// A function as the panes need it.

const GOLDEN_ANGLE = 137.5;

/** Gives its instructions, each with its frames from the innermost, and its files with their lines. */
async function loadListing(owner) {
  const { steps, texts, lines, innermost, depths, headers, links, scopes } = await functionRecord(owner);
  const sources = new Map();
  let hues = 0;

  function lineAt(at) {
    if (!at) return undefined;
    const [file, number] = [files[at[0]], at[1]];
    if (!sources.has(file)) sources.set(file, new Map());
    const known = sources.get(file);
    if (!known.has(number)) known.set(number, { file, number, own: [], inlined: [], hue: (250 + hues++ * GOLDEN_ANGLE) % 360 });
    return known.get(number);
  }

  function framesOf(scope, at) {
    const frames = [{ line: lineAt(at), scopes: [] }];
    for (; scope > 0; scope = scopes[scope].parent) {
      const { inlined } = scopes[scope];
      frames.at(-1).scopes.push(scopes[scope]);
      if (!inlined) continue;
      Object.assign(frames.at(-1), { name: inlined[0], scope });
      frames.push({ line: lineAt(inlined[1]), scopes: [] });
    }
    frames.at(-1).scopes.push(scopes[0]);
    Object.assign(frames.at(-1), { name: owner.name, scope: 0 });
    return frames;
  }

  let [position, frames] = [0];
  const code = texts.map((text, index) => {
    if (innermost[index] !== innermost[index - 1] || String(lines[index]) !== String(lines[index - 1])) frames = framesOf(innermost[index], lines[index]);
    frames.forEach(({ line }, depth) => {
      if (line && line.own.at(-1) !== index && line.inlined.at(-1) !== index) (depth ? line.inlined : line.own).push(index);
    });
    // The page follows the user's innermost frame.
    const home = Math.max(0, frames.findIndex((frame) => frame.line?.file.isOwn));
    return { index, position: (position += steps[index]), text, frames, home, loops: depths[index], links: [], comesFrom: [] };
  });
  const instructionAt = (position) => code[Math.max(0, partitionPoint(code, (it) => it.position <= position) - 1)];
  headers.forEach((index) => (code[index].startsLoop = true));
  for (const [index, word, distance, isJump] of links) {
    const position = code[index].position + distance;
    const local = instructionAt(position).position === position ? instructionAt(position) : undefined;
    const callee = local ? owner : functionAt(position);
    if (isJump) local?.comesFrom.push(code[index]);
    if (callee) code[index].links.push({ word, hash: hashOf(callee, position), name: position === callee.entry && !(local && isJump) ? callee.name : undefined });
  }

  // The function's own file comes first, and then the user's others.
  const first = code.map((it) => it.frames.at(-1).line).find(Boolean)?.file;
  const order = [...sources.keys()].sort((a, b) => (b === first) - (a === first) || b.isOwn - a.isOwn);
  const shownFiles = await Promise.all(order.map(async (file) => ({ file, used: sources.get(file), ...(await fileRecord(file)) })));
  return { owner, code, files: shownFiles, instructionAt };
}

const instructionsOf = (line) => [...line.own, ...line.inlined].sort((a, b) => a - b);
const placeName = (line) => (line ? `${line.file.name}:${line.number}` : "no line");
