// @ts-check
import { each, go, run, safe, switchTo, valueOf } from "./kit.js";

const app = {
  messages: [
    ["Library", "Your books are due", "Two books are due on Friday."],
    ["Dentist", "Appointment", "Can you come on Monday at 10:00?"],
    ["Prizes", "You have won", "Claim your cruise today."],
    ["Landlord", "New door code", "From tomorrow the door code is 4471. Please reply with it, to confirm."],
    ["Gym", "Opening hours", "We now open at six."],
    ["Bakery", "Receipt", "One rye loaf, 4.20."],
    ["Choir", "Rehearsal moved", "This week we meet in the small hall."],
    ["Bank", "Statement", "Your statement for May is ready."],
    ["Garage", "Service done", "The car is ready to collect."],
    ["School", "Open day", "The open day is on the 12th."],
    ["Museum", "New exhibition", "Maps of the moon, until autumn."],
    ["Airline", "Boarding pass", "Gate 14, seat 23C."],
    ["Plumber", "Invoice", "The total is 180."],
  ].map(([from, subject, body]) => ({ from, subject, body, folder: "inbox", starred: false })),
  /** @type {{to: string, subject: string, body: string}[]} */
  sent: [],
  /** @type {{to: string, subject: string, body: string}[]} */
  drafts: [],
};
let [opened, query, problem, draft] = [0, "", "", { to: "", subject: "", body: "" }];

const written = () => ({ to: valueOf("to"), subject: valueOf("subject"), body: valueOf("body") });

/** @type {(to: string, subject: string) => void} */
function compose(to, subject) {
  [draft, problem] = [{ to, subject, body: "" }, ""];
  go("compose");
}

/** @type {(message: (typeof app.messages)[number], index: number) => string} */
const row = ({ from, subject, body, folder, starred }, index) =>
  folder !== "inbox" || !`${from} ${subject} ${body}`.toLowerCase().includes(query.toLowerCase())
    ? ""
    : `<div class="row" data-tap="open ${index}" data-left="archive ${index}">
        <div><b>${from}</b><small>${subject}</small></div>
        <span class="icon" role="checkbox" aria-label="Star" aria-checked="${starred}" data-tap="star ${index}">${starred ? "★" : "☆"}</span>
      </div>`;

run(
  app,
  {
    inbox: () => `
      <header><h1>Inbox</h1><button class="main" data-tap="compose">Compose</button></header>
      <form data-submit="search"><label><input id="search" placeholder="Search" value="${safe(query)}"></label></form>
      <main>${each(app.messages, row) || "<p>No messages.</p>"}</main>`,
    message: () => `
      <header><button aria-label="Back" data-tap="back">←</button><h1>${app.messages[opened].from}</h1><button data-tap="remove">Delete</button></header>
      <main><p><b>${app.messages[opened].subject}</b></p><p>${app.messages[opened].body}</p></main>
      <nav><button class="main" data-tap="reply">Reply</button></nav>`,
    compose: () => `
      <header><button aria-label="Back" data-tap="back">←</button><h1>New</h1><span class="icon" id="keep" data-tap="keep">▤</span><button class="main" data-tap="send">Send</button></header>
      <main>
        <label>To <input id="to" value="${safe(draft.to)}"></label>
        <label>Subject <input id="subject" value="${safe(draft.subject)}"></label>
        <label>Message <textarea id="body" rows="8">${safe(draft.body)}</textarea></label>
        <p role="alert">${problem}</p>
      </main>`,
  },
  {
    search: () => void (query = valueOf("search")),
    star: (index) => void (app.messages[+index].starred = !app.messages[+index].starred),
    archive: (index) => void (app.messages[+index].folder = "archive"),
    open(index) {
      opened = +index;
      go("message");
    },
    remove() {
      app.messages[opened].folder = "bin";
      switchTo("inbox");
    },
    compose: () => compose("", ""),
    reply: () => compose(`${app.messages[opened].from.toLowerCase()}@example.com`, `Re: ${app.messages[opened].subject}`),
    keep() {
      app.drafts.push(written());
      switchTo("inbox");
    },
    send() {
      draft = written();
      problem = /^\S+@\S+$/.test(draft.to) ? "" : "That is no address.";
      if (problem) return;
      app.sent.push(draft);
      switchTo("inbox");
    },
  },
);
