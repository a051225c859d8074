// The page's data, as html.rs writes them.

const chunkElements = document.querySelectorAll('script[type="text/plain"]');
const inflated = new Map();

async function inflate(number) {
  const text = atob(chunkElements[number].textContent);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return (await new Response(stream).text()).split("\n");
}

/** How many items come before the first that fails the test. */
function partitionPoint(items, test) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    [low, high] = test(items[middle]) ? [middle + 1, high] : [low, middle];
  }
  return low;
}

const program = JSON.parse((await inflate(chunkElements.length - 1))[0]);
const functions = program.functions.map(([name, size, isOwn, bias, entry], number) => ({ name, size, isOwn, bias, entry, number }));
const files = program.files.map(([path, isOwn], number) => ({ path, isOwn, number, name: path.split(/[\\/]/).pop() }));
// In a cubin each kernel's addresses start at zero.
const hasOneAddressSpace = functions.every((it) => it.bias === functions[0].bias);

async function record(number) {
  const chunk = partitionPoint(program.chunks, (first) => first <= number) - 1;
  if (!inflated.has(chunk)) inflated.set(chunk, inflate(chunk));
  return JSON.parse((await inflated.get(chunk))[number - program.chunks[chunk]]);
}

const functionRecord = (owner) => record(owner.number);
const fileRecord = (file) => record(functions.length + file.number);
const inlinedRecord = () => record(functions.length + files.length);

const addressOf = (owner, position) => BigInt.asUintN(64, BigInt(position) + BigInt(owner.bias)).toString(16);
const positionOf = (owner, address) => Number(BigInt.asUintN(64, address - BigInt(owner.bias)));

function functionAt(position) {
  const [start, length, number] = program.parts[partitionPoint(program.parts, (part) => part[0] <= position) - 1] ?? [];
  return position < start + length ? functions[number] : undefined;
}

/** Each function that has an address, with the position. */
function placesAt(address) {
  return program.parts.flatMap(([start, length, number]) => {
    const position = positionOf(functions[number], address);
    return start <= position && position < start + length ? [{ owner: functions[number], position }] : [];
  });
}

const namesakes = (name) => functions.filter((it) => it.name === name);

/** `#ADDRESS`, or `#NAME@ADDRESS` where that would be ambiguous. `~2` is the second function of a name, and `/2` a frame. */
function hashOf(owner, position, depth) {
  const place = `0x${addressOf(owner, position)}${depth === undefined ? "" : `/${depth}`}`;
  if (hasOneAddressSpace && functionAt(position) === owner) return `#${place}`;
  const ordinal = namesakes(owner.name).indexOf(owner) + 1;
  return `#${encodeURIComponent(owner.name)}${ordinal > 1 ? `~${ordinal}` : ""}@${place}`;
}

/** The inverse. A name alone is that function's start. */
function placeOf(hash) {
  const [, name, ordinal = 1, address, depth] = hash.match(/^#?(.*?)(?:~(\d+))?(?:(?:(?<=^#)|@)(0x[\da-f]+)(?:\/(\d+))?)?$/i);
  // Unlike decodeURIComponent, this takes a stray % for itself.
  const decoded = new URLSearchParams(`name=${name.replace(/[+&]/g, encodeURIComponent)}`).get("name");
  const owner = namesakes(decoded)[ordinal - 1] ?? functions.find((it) => it.name.endsWith(`::${decoded}`));
  if (!address) return owner && { owner };
  const place = placesAt(BigInt(address)).find((it) => !name || it.owner === owner);
  return place && { ...place, depth: depth && Number(depth) };
}
