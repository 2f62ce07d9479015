// @ts-check
// Draws a page's dialog in an empty tab, and keeps its answer in `answer`.
/** @type {(dialog: {message: string, default_text: string | null}) => void} */
function drawDialog({ message, default_text: text }) {
  document.head.innerHTML = `<meta name="viewport" content="width=device-width"><style>
    body { display: grid; place-items: center; height: 100vh; margin: 0; background: #555; font: 16px sans-serif }
    form { display: grid; grid-template-columns: 1fr 1fr; gap: 16px; width: min(76vw, 400px); padding: 20px; border-radius: 12px; background: #fff }
    p, input { grid-column: 1 / 3; max-height: 60vh; margin: 0; overflow: auto; overflow-wrap: anywhere; white-space: pre-wrap }
    button, input { padding: 10px; font: inherit }</style>`;
  document.body.innerHTML = `<form><p></p>${text === null ? "" : '<input aria-label="Answer">'}<button type="button">Cancel</button><button>OK</button></form>`;
  const [form, field] = [document.forms[0], document.querySelector("input")];
  const answer = (/** @type {boolean} */ accept) => Object.assign(globalThis, { answer: { accept, promptText: field?.value ?? "" } });
  Object.assign(globalThis, { answer: null });
  form.children[0].textContent = message;
  if (field) field.value = text ?? "";
  form.querySelector("button")?.addEventListener("click", () => answer(false));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    answer(true);
  });
}
Object.assign(globalThis, { drawDialog });
