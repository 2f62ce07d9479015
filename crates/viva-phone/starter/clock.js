// @ts-check
import { each, go, run, safe, valueOf } from "./kit.js";

const DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
/** @type {Record<string, number>} */
const OFFSETS = { Auckland: 12, Berlin: 1, Cairo: 2, Chicago: -6, Dubai: 4, Honolulu: -10, Lagos: 1, Lima: -5, London: 0, Nairobi: 3, "New York": -5, Seoul: 9, Sydney: 10, Tokyo: 9 };

/** @type {(time: string, label: string, days: string[]) => {time: string, label: string, days: string[], on: boolean, vibrates: boolean}} */
const alarm = (time, label, days) => ({ time, label, days, on: true, vibrates: true });

const app = {
  alarms: [alarm("06:45", "Work", DAYS.slice(0, 5)), alarm("09:00", "Yoga", ["Sun"]), alarm("14:15", "Nap", []), alarm("22:30", "Reading", [])],
  cities: ["London"],
  style: "Digital",
  seconds: false,
};
let [edited, draft, problem] = [-1, alarm("", "", []), ""];

/** @type {(title: string, body: string, plus: string) => string} */
const home = (title, body, plus) => `
  <header><h1>${title}</h1><span class="icon" id="plus" data-tap="${plus}">+</span><span class="icon" id="more" data-tap="go settings">⋮</span></header>
  <main>${body}</main>
  <nav>${each(["Alarms", "World"], (name) => `<button role="tab" aria-selected="${name === title}" data-tap="switchTo ${name.toLowerCase()}">${name}</button>`)}</nav>`;

/** @type {(title: string, extra?: string) => string} */
const bar = (title, extra = "") => `<header><button aria-label="Back" data-tap="back">←</button><h1>${title}</h1>${extra}</header>`;

const keepFields = () => Object.assign(draft, { time: valueOf("time"), label: valueOf("label") });

run(
  app,
  {
    alarms: () =>
      home("Alarms", each(app.alarms, ({ time, label, days, on }, index) => `
        <div class="row" data-tap="edit ${index}" data-hold="remove ${index}">
          <div><big>${time}</big><small>${safe(label)}${days.length > 0 ? ", " : ""}${days.join(" ")}</small></div>
          <input type="checkbox" role="switch" aria-label="On" ${on ? "checked" : ""} data-tap="toggle ${index}">
        </div>`), "edit -1"),
    world: () =>
      home("World", each(app.cities, (city) => `<div class="row"><div>${city}</div><big>${(34 + OFFSETS[city]) % 24}:10</big></div>`), "go cities"),
    cities: () => `${bar("Add a city")}<main>${each(Object.keys(OFFSETS), (city) => `<div class="row" data-tap="addCity ${city}">${city}</div>`)}</main>`,
    edit: () => `${bar("Alarm", `<button class="main" data-tap="save">Save</button>`)}
      <main>
        <label>Time <input id="time" placeholder="HH:MM" value="${safe(draft.time)}"></label>
        <label>Label <input id="label" value="${safe(draft.label)}"></label>
        <div class="chips">${each(DAYS, (day) => `<button aria-pressed="${draft.days.includes(day)}" data-tap="day ${day}">${day}</button>`)}</div>
        <label><input type="checkbox" ${draft.vibrates ? "checked" : ""} data-change="vibrate"> Vibrate</label>
        <p role="alert">${problem}</p>
      </main>`,
    settings: () => `${bar("Settings")}
      <main>
        <label>Style <select id="style" data-change="style">${each(["Digital", "Analog"], (style) => `<option ${style === app.style ? "selected" : ""}>${style}</option>`)}</select></label>
        <label><input type="checkbox" ${app.seconds ? "checked" : ""} data-change="seconds"> Show seconds</label>
      </main>`,
  },
  {
    toggle: (index) => void (app.alarms[+index].on = !app.alarms[+index].on),
    remove: (index) => void app.alarms.splice(+index, 1),
    edit(index) {
      [edited, draft, problem] = [+index, structuredClone(app.alarms[+index] ?? alarm("", "", [])), ""];
      go("edit");
    },
    day(day) {
      keepFields().days = DAYS.filter((other) => draft.days.includes(other) !== (other === day));
    },
    vibrate: () => void (keepFields().vibrates = !draft.vibrates),
    save() {
      problem = /^([01]?\d|2[0-3]):[0-5]\d$/.test(keepFields().time) ? "" : "Write the time as HH:MM, from 00:00 to 23:59.";
      if (problem) return;
      app.alarms[edited < 0 ? app.alarms.length : edited] = { ...draft, time: draft.time.padStart(5, "0") };
      history.back();
    },
    addCity(city) {
      if (!app.cities.includes(city)) app.cities.push(city);
      history.back();
    },
    style: () => void (app.style = valueOf("style")),
    seconds: () => void (app.seconds = !app.seconds),
  },
);
