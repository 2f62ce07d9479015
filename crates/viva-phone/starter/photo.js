// @ts-check
import { each, run, safe, valueOf } from "./kit.js";

/** @type {Record<string, string>} */
const FILTERS = { None: "", Mono: "grayscale(1)", Sepia: "sepia(0.8)", Vivid: "saturate(1.6) contrast(1.1)" };
/** @type {Record<string, string>} */
const TOOLS = { light: "☀", colour: "◑", filters: "✦", frame: "▣", caption: "T" };
/** Each is spoilt in its own way, which the tools can undo. */
const PHOTOS = {
  lake: { flaw: "brightness(0.55)", colours: ["#7ec3f5", "#fff3b0", "#4c6a86", "#2f8fbf"] },
  dunes: { flaw: "saturate(0.45) contrast(0.7)", colours: ["#ffb877", "#fff8e1", "#c9722f", "#e8a04c"] },
  meadow: { flaw: "brightness(1.45) contrast(0.8)", colours: ["#6fb1e8", "#ffe97a", "#3f7a4a", "#6dba4f"] },
};
const photo = PHOTOS[/** @type {keyof typeof PHOTOS} */ (location.search.slice(1))] ?? PHOTOS.lake;

const edits = { brightness: 0, contrast: 0, saturation: 0, filter: "None", turns: 0, square: false, caption: "" };
/** @type {{edits: typeof edits, saved: typeof edits | null}} */
const app = { edits, saved: null };
let tool = "";

/** @type {(name: "brightness" | "contrast" | "saturation") => string} */
const slider = (name) =>
  `<label>${name[0].toUpperCase()}${name.slice(1)} <input type="range" id="${name}" min="-100" max="100" value="${edits[name]}" data-change="slide ${name}"></label>`;

/** @type {Record<string, () => string>} */
const PANELS = {
  "": () => "",
  light: () => slider("brightness") + slider("contrast"),
  colour: () => slider("saturation"),
  filters: () => `<div class="chips">${each(Object.keys(FILTERS), (name) => `<button aria-pressed="${name === edits.filter}" data-tap="filter ${name}">${name}</button>`)}</div>`,
  frame: () => `<div class="chips"><button data-tap="turn">Rotate right</button><button aria-pressed="${edits.square}" data-tap="square">Square</button></div>`,
  caption: () => `<form data-submit="caption"><label>Caption <input id="caption" value="${safe(edits.caption)}"></label></form>`,
};

/** @returns {string} */
function picture() {
  const [sky, sun, hills, ground] = photo.colours;
  const gain = (/** @type {number} */ amount) => 2 ** (amount / 70);
  const filter = `${photo.flaw} brightness(${gain(edits.brightness)}) contrast(${gain(edits.contrast)}) saturate(${gain(edits.saturation)}) ${FILTERS[edits.filter]}`;
  return `<figure><svg viewBox="0 0 340 260" preserveAspectRatio="xMidYMid slice" width="${edits.square ? 260 : 340}" height="260" style="filter: ${filter}; rotate: ${90 * edits.turns}deg">
    <path fill="${sky}" d="M0 0h340v260H0z"/><circle fill="${sun}" cx="245" cy="62" r="30"/>
    <path fill="${hills}" d="M0 170 75 70l60 70 45-45 80 70 80-45v140H0z"/><path fill="${ground}" d="M0 185q170-30 340 5v70H0z"/>
  </svg><figcaption>${safe(edits.caption)}</figcaption></figure>`;
}

run(
  app,
  {
    editor: () => `
      <header><h1>Edit</h1><small>${JSON.stringify(app.saved) === JSON.stringify(edits) ? "Saved" : ""}</small><button class="main" data-tap="save">Save</button></header>
      ${picture()}<main>${PANELS[tool]()}</main>
      <nav>${each(Object.entries(TOOLS), ([name, sign]) => `<span class="icon" style="color: ${name === tool ? "var(--accent)" : "inherit"}" data-tap="tool ${name}">${sign}</span>`)}</nav>`,
  },
  {
    tool: (name) => void (tool = name),
    slide: (name) => void Object.assign(edits, { [name]: +valueOf(name) }),
    filter: (name) => void (edits.filter = name),
    turn: () => void (edits.turns = (edits.turns + 1) % 4),
    square: () => void (edits.square = !edits.square),
    caption: () => void (edits.caption = valueOf("caption")),
    save: () => void (app.saved = { ...edits }),
  },
);
