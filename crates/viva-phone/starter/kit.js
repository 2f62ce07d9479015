// @ts-check
// What the starter apps share. An app's state is the global `app`, which the suite's checks read.

/** @typedef {Record<string, (argument: string) => void>} Actions */

const HOLD_MS = 500;
const SWIPE_PX = 50;

/** @type {(text: unknown) => string} */
export const safe = (text) => String(text).replace(/[&<>"]/g, (mark) => `&#${mark.charCodeAt(0)};`);

/** @type {<T>(items: T[], draw: (item: T, index: number) => string) => string} */
export const each = (items, draw) => items.map(draw).join("");

/** @type {(id: string) => string} */
export const valueOf = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id)).value.trim();

/** @type {(view: string) => void} */
export const go = (view) => history.pushState(null, "", `#${view}`);

/** @type {(view: string) => void} */
export const switchTo = (view) => history.replaceState(null, "", `#${view}`);

/**
 * An element names what it does as in `data-tap="open 3"`. The first view is the app's home.
 * @param {object} state
 * @param {Record<string, () => string>} views
 * @param {Actions} actions
 * @returns {void}
 */
export function run(state, views, actions) {
  /** @type {Actions} */
  const all = { go, switchTo, back: () => history.back(), ...actions };
  let shown = "";

  /** @type {(call: string | undefined) => void} */
  const act = (call) => {
    if (!call) return;
    const [name, ...argument] = call.split(" ");
    all[name](argument.join(" "));
    draw();
  };

  /** @type {(element: HTMLElement) => void} */
  const bind = (element) => {
    const { tap, change, submit, hold, left } = element.dataset;
    let [began, from] = [0, 0];
    /** @type {(call: string | undefined) => (event: Event) => void} */
    const alone = (call) => (event) => {
      event.stopPropagation();
      if (event.type === "submit") event.preventDefault();
      act(call);
    };
    if (tap) element.addEventListener("click", alone(tap));
    if (change) element.addEventListener("change", alone(change));
    if (submit) element.addEventListener("submit", alone(submit));
    if (!hold && !left) return;
    element.addEventListener("touchstart", (event) => ([began, from] = [event.timeStamp, event.touches[0].clientX]));
    element.addEventListener("touchend", (event) => {
      const call = from - event.changedTouches[0].clientX > SWIPE_PX ? left : event.timeStamp - began > HOLD_MS ? hold : "";
      if (call && event.cancelable) event.preventDefault();
      act(call);
    });
  };

  const draw = () => {
    const view = location.hash.slice(1);
    const scrolled = view === shown ? (document.querySelector("main")?.scrollTop ?? 0) : 0;
    document.body.innerHTML = (views[view] ?? Object.values(views)[0])();
    document.querySelector("main")?.scrollTo(0, scrolled);
    /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("body *")).forEach(bind);
    shown = view;
  };

  Object.assign(globalThis, { app: state });
  addEventListener("popstate", draw);
  draw();
}
