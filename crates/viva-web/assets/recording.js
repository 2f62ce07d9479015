// @ts-check

const HOLD_MS = 600;
const LOOK_MS = 1000;

/** @type {(id: string) => HTMLElement} */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const picture = /** @type {HTMLImageElement} */ (part("screen"));
const typed = /** @type {HTMLInputElement} */ (part("text"));

let [scene, isLive, pending] = [-1, false, 0];
let queue = Promise.resolve();
/** @type {PointerEvent | null} */
let pressed = null;

/** @type {(message: string) => void} */
function tell(message) {
  Object.assign(part("notice"), { textContent: message, hidden: !message });
}

/** @type {(order: unknown) => Promise<void>} */
async function carryOut(order) {
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(order) };
  const reply = await fetch(`/orders${location.search}`, request).then((sent) => sent.json()).catch(() => null);
  if (!reply || reply.stage.failure || order === "finish") {
    isLive = false;
    document.querySelectorAll("main button").forEach((button) => button.setAttribute("disabled", ""));
    picture.inert = true;
    if (!reply) return tell("Viva no longer answers. The terminal says how many steps were kept.");
    if (reply.stage.failure) return tell(`The recording has stopped: ${reply.stage.failure}.`);
    const hasSteps = reply.stage.steps.length > 0;
    return tell(reply.problem ?? (hasSteps ? "The recording has ended, and its steps are saved. The terminal says where." : "The recording has ended with no step to keep."));
  }
  const { problem, stage } = reply;
  if (problem || order !== "refresh") tell(problem ?? "");
  isLive = stage.is_live;
  if (stage.scene === scene) return;
  part("task").textContent = stage.task;
  part("listing").textContent = stage.listing;
  part("steps").replaceChildren(...stage.steps.map((/** @type {string} */ step) => Object.assign(document.createElement("li"), { textContent: step })));
  picture.src = `/screen${location.search}&scene=${stage.scene}`;
  await picture.decode().catch(() => {});
  scene = stage.scene;
}

/** @type {(order: unknown) => void} */
function instruct(order) {
  pending += 1;
  picture.ariaBusy = String(order !== "refresh" || picture.ariaBusy === "true");
  queue = queue.then(() => carryOut(order)).then(() => {
    pending -= 1;
    if (pending === 0) picture.ariaBusy = "false";
  });
}

/** @type {(event: PointerEvent) => number[]} */
function shares(event) {
  const { left, top, width, height } = picture.getBoundingClientRect();
  return [(event.clientX - left) / width, (event.clientY - top) / height];
}

picture.addEventListener("pointerdown", (event) => {
  pressed = event.button === 0 ? event : null;
  picture.setPointerCapture(event.pointerId);
});
picture.addEventListener("pointerup", (event) => {
  if (pressed) instruct({ stroke: { scene, ends: [pressed, event].map(shares), is_held: event.timeStamp - pressed.timeStamp > HOLD_MS } });
  pressed = null;
});
part("typing").addEventListener("submit", (event) => {
  event.preventDefault();
  instruct({ call: `text(${JSON.stringify(typed.value)})` });
  typed.value = "";
});
for (const button of document.querySelectorAll("[data-call]")) {
  button.addEventListener("click", () => instruct({ call: button.getAttribute("data-call") }));
}
part("undo").addEventListener("click", () => instruct("undo"));
part("refresh").addEventListener("click", () => instruct("refresh"));
part("finish").addEventListener("click", () => instruct("finish"));

instruct("refresh");
setInterval(() => isLive && pending === 0 && !pressed && !document.hidden && instruct("refresh"), LOOK_MS);
