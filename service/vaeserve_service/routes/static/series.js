// The panel that scores a file of a series: its events, and each series drawn with its alerts.

import { inOrder } from "./api.js";
import { BeyondThePage, inTerminal } from "./csv.js";
import { counted, element, fixed, hint } from "./dom.js";
import { dropZone } from "./drop.js";
import { scoredFile } from "./series_file.js";
import { trace } from "./trace.js";

const MOST_TRACES = 8;
const EVENTS_AT_ONCE = 10;

export function seriesPanel(panel, { name, model, call }) {
  const run = inOrder(panel);
  const { columns, series } = model.data;
  const time = model.columns.indexOf(series.time);
  const chooser = panel.querySelector("select");

  function show({ name, all, events, level }) {
    const total = (part) => all.reduce((sum, own) => sum + own[part].length, 0);
    const several = all.length > 1 ? `, over ${fixed(all.length)} series` : "";
    const rows = total("rows");
    panel.querySelector(".outcome").replaceChildren(
      element("strong", {}, `${counted(events.length, "event")} in ${name}`),
      element(
        "p",
        {},
        `${counted(total("alerts"), "alert")} in ${counted(rows, "row")}${several}; ` +
          `about ${fixed(rows * level)} would come by chance.`,
      ),
    );
    const labelOf = (own) => `${own.name || "(gap)"}: ${counted(own.alerts.length, "alert")}`;
    chooser.replaceChildren(...all.map((own) => new Option(labelOf(own))));
    chooser.parentElement.hidden = !series.key;
    chooser.onchange = () => draw(all[chooser.selectedIndex]);
    const choose = (event) => {
      chooser.selectedIndex = all.indexOf(event.of);
      draw(event.of, event);
    };
    const reveal = (event) => {
      choose(event);
      panel.querySelector(".traces").scrollIntoView({ block: "nearest" });
    };
    const table = events.length ? eventTable(events, Boolean(series.key), reveal) : [];
    panel.querySelector(".events").replaceChildren(...table);
    if (events.length) choose(events[0]);
    else draw(all[0]);
  }

  /** If it has too many columns of numbers, those with the worst events are the drawn. */
  function draw({ rows, alerts, events }, chosen) {
    const measured = columns.filter(({ name }) => Object.hasOwn(series.jitter, name));
    const wanted = new Set([chosen ?? [], events].flat().map(({ column }) => column));
    const names = [...wanted.union(new Set(measured.map(({ name }) => name)))];
    const drawn = names.filter((name) => Object.hasOwn(series.jitter, name)).slice(0, MOST_TRACES);
    const traces = [...columns.entries()]
      .filter(([, { name }]) => drawn.includes(name))
      .map(([place, { name, notation }]) => {
        const title = notation?.unit ? `${name} (${notation.unit})` : name;
        const values = rows.map(({ numbers }) => numbers[place]);
        const own = events.filter(({ column }) => column === name);
        return trace(title, values, own.map(({ places }) => places), own.indexOf(chosen));
      });
    const scores = rows.map(({ score }) => score);
    const ends = [rows[0], rows.at(-1)].map(({ cells }) => element("span", {}, cells[time]));
    const isPart = drawn.length < measured.length;
    panel
      .querySelector(".traces")
      .replaceChildren(
        trace("Anomaly score", scores, alerts.map((place) => [place, place])),
        isPart ? hint(`${drawn.length} of the ${measured.length} columns of numbers:`) : "",
        ...traces,
        element("div.ends.hint", {}, ends),
      );
  }

  const take = ([file]) =>
    run(
      () =>
        scoredFile(file, model, call).catch((error) => {
          if (!(error instanceof BeyondThePage)) throw error;
          const command = inTerminal("score", name, file.name, "--events");
          throw new Error(`${error.message} List its events from a terminal: ${command}`);
        }),
      show,
    );
  panel.querySelector(".problem").before(dropZone("Choose a file", ".csv,.tsv,.txt", take));
  panel.hidden = false;
}

/** Choosing a line calls `select` with its event. */
function eventTable(events, hasSeries, select) {
  const cells = {
    ...(hasSeries && { Series: (event) => event.series ?? "(gap)" }),
    Column: (event) => event.column,
    Start: (event) => event.start,
    Peak: (event) => event.peak,
    End: (event) => event.end,
    Alerts: (event) => fixed(event.alerts),
    Score: (event) => fixed(event.anomaly_score, 1),
    Reason: (event) => event.reason,
  };
  function line(event) {
    const radio = element("input", {
      type: "radio",
      name: "event",
      checked: event === events[0],
      ariaLabel: `Draw ${event.column} from ${event.start}`,
      onchange: () => select(event),
    });
    const own = Object.entries(cells).map(([title, of]) => element("td", { title }, of(event)));
    const onclick = ({ target }) => target === radio || radio.click();
    return element("tr", { onclick }, element("td", {}, radio), own);
  }

  const titles = Object.keys(cells).map((title) => element("th", {}, title));
  const head = element("thead", {}, element("tr", {}, element("td"), titles));
  const [waiting, body] = [[...events], element("tbody")];
  const more = element("button", { type: "button", onclick: showMore });
  function showMore() {
    body.append(...waiting.splice(0, EVENTS_AT_ONCE).map(line));
    more.textContent = `Show more (${fixed(waiting.length)} left)`;
    more.hidden = !waiting.length;
  }
  showMore();
  return [element("h3", {}, "Events, the worst first"), element("table", {}, head, body), more];
}
