// @ts-check
// Gives a value to the control that has the focus, if it is one that takes no keys. The result is
// null for any other, and otherwise what the agent should be told.
/** @type {(text: string) => string | null} */
// oxlint-disable-next-line no-unused-expressions -- the caller appends the argument
((text) => {
  /** @type {any} */
  let focused = document.activeElement;
  for (let inner; (inner = focused?.shadowRoot?.activeElement ?? focused?.contentDocument?.activeElement); ) focused = inner;
  const control = focused?.closest("select, input:is([type^=date], [type=time], [type=month], [type=week], [type=range], [type=color])");
  if (!control) return null;
  const named = (/** @type {HTMLOptionElement} */ option) => option.label.trim().toLowerCase() === text.trim().toLowerCase();
  const value = control.options ? [...control.options].find(named)?.value : text.trim();
  const old = control.value;
  // Frameworks watch the element's own setter, and would take the change for theirs.
  const set = (/** @type {string} */ to) => Reflect.set(Object.getPrototypeOf(control), "value", to, control);
  if (value !== undefined) set(value);
  if (control.value !== value) {
    set(old);
    return "That control does not take that value. Write it in the form that its label shows, or tap an option.";
  }
  for (const kind of ["input", "change"]) control.dispatchEvent(new Event(kind, { bubbles: true, composed: true }));
  return "";
})
