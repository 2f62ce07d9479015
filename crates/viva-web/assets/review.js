// @ts-check
// Keeps a reviewer's edits until their question is decided, wherever they go meanwhile.

/** @typedef {{digest: string, fields: Record<string, string>}} Draft */

const key = `drafts of ${document.querySelector("h1")?.textContent}`;
const reviewForm = document.querySelector("form.review");
/** @type {Record<string, Draft>} by question number */
const drafts = JSON.parse(localStorage.getItem(key) ?? "{}");

/** @returns {void} */
function saveDrafts() {
  localStorage.setItem(key, JSON.stringify(drafts));
  const numbers = Object.keys(drafts).join(", ");
  const text = `Edits that are not in the file until you press Accept: question ${numbers}.`;
  Object.assign(document.getElementById("drafts") ?? {}, { textContent: text, hidden: !numbers });
}

/**
 * @param {HTMLFormElement} review
 * @returns {void}
 */
function keepEdits(review) {
  const values = () => Object.fromEntries([...new FormData(review)].map(([name, value]) => [name, String(value)]));
  const { n: number, digest } = values();
  if (drafts[number]?.digest !== digest) delete drafts[number];
  for (const [name, value] of Object.entries(drafts[number]?.fields ?? {})) {
    const field = review.elements.namedItem(name);
    if (field instanceof HTMLTextAreaElement || field instanceof RadioNodeList) field.value = value;
  }
  review.addEventListener("input", () => {
    drafts[number] = { digest, fields: values() };
    saveDrafts();
  });
  review.addEventListener("keydown", (event) => {
    // Enter, held on a button or an option, would send the form again and again.
    if (event.repeat && !(event.target instanceof HTMLTextAreaElement)) event.preventDefault();
  });
}

// The server sends the browser on with this number only once that decision is in the file.
const address = new URL(location.href);
if (performance.getEntriesByType("navigation").some((entry) => "redirectCount" in entry && entry.redirectCount)) {
  delete drafts[address.searchParams.get("after") ?? ""];
}
if (reviewForm instanceof HTMLFormElement) keepEdits(reviewForm);
saveDrafts();
