// @ts-check
// The battle page. The server renders Markdown and decides all that may be done.

/** @typedef {{html: string, text: string, images: number[], progress: string}} Answer */
/** @typedef {{prompt: string, answers: Answer[]}} Turn */
/** @typedef {{phase: string, message?: string, models?: string[], winner?: string, is_rated?: boolean}} Phase */
/** @typedef {Phase & {from: number, turns: Turn[], background: string[][], can_continue: boolean}} Scene */

/** @type {Record<string, string>} */
const PROGRESS = { cut_short: "Cut short at the limit on length.", failed: "No answer came." };
const RECONNECTIONS = 5;

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} kind
 * @param {ParentNode} within
 * @returns {T}
 */
function find(selector, kind, within = document) {
  const found = within.querySelector(selector);
  if (found instanceof kind) return found;
  throw new Error(`the page has no ${selector}`);
}

const [welcome, turns, notice, verdict, ballot, fresh] = ["welcome", "turns", "notice", "verdict", "ballot", "fresh"].map(
  (id) => find(`#${id}`, HTMLElement),
);
const background = find("#background", HTMLElement);
const form = find("#ask", HTMLFormElement);
const promptBox = find("#prompt", HTMLTextAreaElement);
const send = find("#send", HTMLButtonElement);
const isRecorded = "recorded" in welcome.dataset;

let battle = sessionStorage.getItem("battle") ?? "";
let phase = "none";
let canContinue = false;
let isWaiting = false;

/**
 * @param {string} message
 * @returns {void}
 */
function tell(message) {
  notice.textContent = message;
  notice.hidden = !message;
}

/**
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<Response>}
 */
async function call(path, body) {
  const posting = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(`/api/battles${path}`, body && posting);
  if (reply.ok) return reply;
  const { error } = await reply.json().catch(() => ({ error: `The arena answered ${reply.status}. Try again.` }));
  throw new Error(error, { cause: reply.status });
}

/**
 * Does one thing at a time, and says why if it fails.
 * @param {() => Promise<void>} work
 * @returns {Promise<void>}
 */
async function attempt(work) {
  if (isWaiting) return;
  isWaiting = true;
  tell("");
  try {
    await work();
  } catch (error) {
    tell(error instanceof Error && error.cause ? error.message : "The arena cannot be reached. Try again.");
  }
  isWaiting = false;
}

/**
 * @param {Phase} shown
 * @returns {void}
 */
function showPhase(shown) {
  phase = shown.phase;
  const isOver = phase === "voted" || phase === "failed";
  welcome.hidden = phase !== "none";
  ballot.hidden = phase === "none" || isOver;
  for (const button of ballot.querySelectorAll("button")) button.disabled = phase !== "open";
  send.disabled = !(phase === "none" || isOver || canContinue);
  promptBox.placeholder = phase === "none" ? "Ask anything" : isOver ? "Ask something new" : "Type a follow-up, or vote: Esc, then 1 to 4";
  fresh.hidden = phase === "none" && !isRecorded;
  fresh.classList.toggle("quiet", !(isOver && isRecorded));
  find("span", HTMLElement, fresh).textContent = !isRecorded ? "New battle" : phase === "open" ? "Skip" : "Next";
  if (shown.message) tell(shown.message);
  if (shown.is_rated === false) tell("A model said who it is, so your vote is kept but not rated.");

  verdict.hidden = !shown.models;
  verdict.replaceChildren();
  for (const [side, model] of (shown.models ?? []).entries()) {
    const line = verdict.appendChild(document.createElement("p"));
    const hasWon = shown.winner === ["model_a", "model_b"][side];
    line.append(`Model ${"AB"[side]} was `, Object.assign(document.createElement("b"), { textContent: model }));
    const mark = hasWon ? "your choice" : shown.winner === "tie" ? "tie" : shown.winner === "tie (bothbad)" ? "bad" : "";
    if (mark) line.append(" ", Object.assign(document.createElement("span"), { className: `badge ${hasWon ? "better" : "unclear"}`, textContent: mark }));
  }
}

/**
 * @param {Element} card
 * @param {Answer} answer
 * @returns {void}
 */
function showAnswer(card, answer) {
  const prose = find(".prose", HTMLElement, card);
  if (prose.innerHTML !== answer.html) prose.innerHTML = answer.html;
  find(".raw pre", HTMLElement, card).textContent = answer.text;
  card.setAttribute("aria-busy", String(answer.progress === "writing"));
  find(":scope > .note", HTMLElement, card).textContent = PROGRESS[answer.progress] ?? "";
  const pictures = find(".pictures", HTMLElement, card);
  for (const number of answer.images.slice(pictures.childElementCount)) {
    const source = `/api/battles/${battle}/images/${number}`;
    const picture = pictures.appendChild(Object.assign(new Image(), { src: source, alt: "An image in this answer" }));
    picture.addEventListener("error", () => follow(), { once: true });
  }
}

/**
 * @param {string[][]} parts each a heading and a text
 * @returns {void}
 */
function showBackground(parts) {
  const folded = (/** @type {string[]} */ [heading, text]) => {
    const part = Object.assign(document.createElement("details"), { open: true });
    part.append(
      Object.assign(document.createElement("summary"), { textContent: heading }),
      Object.assign(document.createElement("p"), { className: "words", dir: "auto", textContent: text }),
    );
    return part;
  };
  background.replaceChildren(...parts.map(folded));
  background.hidden = parts.length === 0;
}

/**
 * @param {Scene} scene
 * @returns {void}
 */
function showScene(scene) {
  const isFirst = turns.childElementCount === 0;
  if (isFirst) showBackground(scene.background);
  for (const [offset, turn] of scene.turns.entries()) {
    const isNew = turns.childElementCount <= scene.from + offset;
    if (isNew) turns.append(find("#turn", HTMLTemplateElement).content.cloneNode(true));
    const section = turns.children[scene.from + offset];
    find(".prompt", HTMLElement, section).textContent = turn.prompt;
    for (const [side, card] of section.querySelectorAll(".answer").entries()) showAnswer(card, turn.answers[side]);
    if (isNew && !isRecorded && scene.from + offset > 0) section.scrollIntoView();
  }
  canContinue = scene.can_continue;
  showPhase(scene);
  if (isFirst && isRecorded && turns.childElementCount > 1) {
    const last = turns.children[turns.childElementCount - 1];
    find(".voted-on", HTMLElement, last).hidden = false;
    last.scrollIntoView();
  }
}

/**
 * Shows the battle until it waits for the voter, over a new connection if one drops.
 * @param {number} reconnections
 * @returns {Promise<void>}
 */
async function follow(reconnections = RECONNECTIONS) {
  const followed = battle;
  try {
    const reader = (await call(`/${followed}`)).body?.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) {
      if (battle !== followed) return await reader?.cancel();
      const lines = (rest + piece.value).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) showScene(JSON.parse(line));
    }
  } catch (error) {
    if (battle !== followed) return;
    if (error instanceof Error && error.cause === 404) {
      const wasShown = phase !== "none";
      await startAgain();
      if (wasShown) tell(error.message);
    } else if (reconnections > 0) setTimeout(follow, 2000, reconnections - 1);
    else tell("The arena cannot be reached. Reload the page to try again.");
  }
}

/**
 * @param {string} id
 * @returns {void}
 */
function hold(id) {
  battle = id;
  sessionStorage.setItem("battle", id);
  turns.replaceChildren();
  showBackground([]);
  canContinue = false;
  showPhase({ phase: "none" });
  scrollTo(0, 0);
}

/** @returns {Promise<void>} */
function startAgain() {
  return attempt(async () => {
    hold("");
    if (!isRecorded) return promptBox.focus();
    hold((await (await call("", {})).json()).battle);
    follow();
  });
}

/** @returns {Promise<void>} */
async function ask() {
  if (send.disabled || !promptBox.value.trim()) return;
  const isFollowUp = phase === "open";
  const reply = await (await call(isFollowUp ? `/${battle}/turns` : "", { prompt: promptBox.value })).json();
  if (!isFollowUp) hold(reply.battle);
  promptBox.value = "";
  canContinue = false;
  showPhase({ phase: "answering" });
  follow();
}

/**
 * @param {string} choice
 * @returns {Promise<void>}
 */
async function vote(choice) {
  if (phase !== "open") return;
  try {
    showPhase(await (await call(`/${battle}/vote`, { vote: choice })).json());
  } catch (error) {
    // The vote may have been stored all the same.
    follow();
    throw error;
  }
}

/**
 * A follow-up may begin with a digit, so in a chat digits vote only once Esc has gone to the ballot.
 * @param {KeyboardEvent} event
 * @returns {void}
 */
function followKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey || event.isComposing || event.repeat) return;
  const isIdleArrow = ["ArrowLeft", "ArrowRight"].includes(event.key) && !promptBox.value;
  if (event.key === "Escape") {
    promptBox.blur();
    ballot.focus();
  } else if (event.target === promptBox && !isIdleArrow) {
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    attempt(ask);
  } else if (event.key === "/" || (event.key === "Enter" && event.target === document.body)) {
    event.preventDefault();
    promptBox.focus();
  } else if (!(event.key.startsWith("Arrow") && document.activeElement?.matches("pre"))) {
    const buttons = [...document.querySelectorAll("button[aria-keyshortcuts]")];
    const button = buttons.find((each) => each.ariaKeyShortcuts?.toLowerCase().split(" ").includes(event.key.toLowerCase()));
    const isVoting = event.target === ballot && ballot.contains(button ?? null);
    const isTyping = !isRecorded && event.key.length === 1 && event.key !== " " && !isVoting;
    if (isTyping) return promptBox.focus();
    if (!(button instanceof HTMLElement) || !button.checkVisibility()) return;
    event.preventDefault();
    button.click();
  }
}

addEventListener("keydown", followKey);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(ask);
});
fresh.addEventListener("click", startAgain);
for (const button of ballot.querySelectorAll("button")) {
  button.addEventListener("click", () => attempt(() => vote(button.dataset.vote ?? "")));
}
if (battle) follow();
else startAgain();
