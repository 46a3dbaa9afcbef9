// The lists and tables.

// A flapping sensor has thousands of outages; the timeline shows them all.
const MAX_LISTED_OUTAGES = 500;
const MAX_TABLED_USERS = 50;

const counted = (count, word) => `${count} ${word}${count === 1 ? "" : "s"}`;
const known = (value, text) => (value === null ? "–" : text(value));
const percent = (share) => known(share, (value) => `${Math.round(100 * value)}%`);
const lengthOf = (spans) => spans.reduce((sum, { start, end }) => sum + end - start, 0);

function fillTable(id, headings, rows) {
  byId(id).replaceChildren(
    element("tr", headings.map((text) => element("th", text))),
    ...rows.map(([colour, ...cells]) =>
      element("tr", cells.map((text) => element("td", text)), { style: `--mark: ${colour}` })));
}

/** A list of moments, each of which jumps to its time. */
class JumpList {
  #current = null;

  constructor(id, entries, seek, emptyText) {
    this.entries = entries;
    for (const entry of entries) {
      const parts = [element("time", clockText(entry.timeS)), element("b", entry.title), element("span", entry.text)];
      entry.button = element("button", parts, { onclick: () => seek(entry.timeS), style: `--mark: ${entry.colour}` });
      byId(id).append(element("li", entry.button));
    }
    if (!entries.length) byId(id).append(element("li", emptyText, { className: "none" }));
  }

  mark(timeS) {
    const button = this.entries[lastAtMost(this.entries, timeS, (entry) => entry.timeS)]?.button;
    if (button === this.#current) return;
    this.#current?.removeAttribute("aria-current");
    button?.setAttribute("aria-current", "true");
    this.#current = button;
    if (!button) return;
    const [item, list] = [button.parentElement, button.closest("ol")];
    const top = item.offsetTop - list.offsetTop;
    list.scrollTop = clamp(list.scrollTop, top + item.offsetHeight - list.clientHeight, top);
  }
}

class Panels {
  constructor(drive, seek) {
    this.drive = drive;
    const { sets, colours } = drive;
    const blind = drive.blindSpans();
    this.warnings = new JumpList("warnings", drive.warnings.map(({ set, name, text }) => (
      { timeS: sets[set].time, title: name, text, colour: colours.warning })), seek,
    blind.length ? "None, but the car was blind at times." : "None.");
    this.outages = new JumpList("outages", this.#outages(blind), seek, "None.");
    this.#showTotals(blind);
    const faults = drive.faults ?? ["Not known: the replay did not get to list them."];
    byId("faults").append(...(faults.length ? faults : ["None."]).map((text) => element("li", text)));
    const withData = sets.filter((set) => set.state !== "blind");
    const columns = [...drive.stages.map((_, stage) => (set) => set.ms[stage]), (set) => set.totalMs];
    this.latencies = columns.map((read, stage) => {
      const sorted = Float64Array.from(withData, read).sort();
      const at = (share) => sorted[Math.round(share * (sorted.length - 1))]?.toFixed(1) ?? "–";
      const name = drive.stages[stage];
      return { read, colour: name ? STAGE_COLOURS[stage] : "inherit", name: name ?? "all", figures: [0.5, 0.95, 1].map(at) };
    });
  }

  #outages(blind) {
    const { drive } = this;
    const entry = (title, colour) => ({ start, end, text }) => (
      // Just inside the span, since a silence starts at the last moment of a valid output.
      { timeS: start + 1e-4, lengthS: end - start, title: title(text), text: `for ${(end - start).toFixed(1)} s`, colour });
    const ofSensors = drive.sensors.flatMap(({ name }, place) =>
      drive.spans((set) => (set.statuses[place] === "ok" ? "" : set.statuses[place]))
        .map(entry((status) => `${name} ${status}`, drive.colours.caution)));
    const longestFirst = (a, b) => b.lengthS - a.lengthS;
    const ofAll = blind.map(entry((text) => text.toUpperCase(), drive.colours.blind));
    return [...ofAll.sort(longestFirst), ...ofSensors.sort(longestFirst)]
      .slice(0, MAX_LISTED_OUTAGES).sort((a, b) => a.timeS - b.timeS);
  }

  #showTotals(blind) {
    const { drive } = this;
    const degraded = drive.spans((set) => (set.state === "degraded" ? "degraded" : ""));
    const chips = [
      [`${clockText(drive.endS)} long`],
      [counted(drive.sets.length, "set")],
      [counted(drive.roadUsers, "road user")],
      [counted(drive.warnings.length, "warning"), drive.warnings.length ? "warning" : ""],
      degraded.length && [`Degraded for ${lengthOf(degraded).toFixed(1)} s`, "degraded"],
      blind.length ? [`BLIND for ${lengthOf(blind).toFixed(1)} s`, "blind"] : ["Never blind"],
    ];
    byId("totals").replaceChildren(
      ...chips.filter(Boolean).map(([text, className = ""]) => element("li", text, { className })));
  }

  draw(timeS, set, scene, state, statuses) {
    const { drive } = this;
    const isSilent = state === "no output";
    const users = isSilent ? [] : scene.users;
    byId("now").className = isSilent || state === "blind" ? "blind" : "";
    byId("now").style.setProperty("--state", drive.colours[state]);
    byId("state").textContent = state;
    byId("reason").textContent = byId("reason").title = isSilent ? "The bag holds nothing here." : scene.reason;
    byId("alert").textContent = users.filter((user) => user.warning).slice(0, 3).map((user) =>
      `Warning: ${user.kind} ${user.id}, ${user.conflictS === null ? "in the corridor" : `conflict in ${user.conflictS.toFixed(1)} s`}`).join(" · ");
    const cut = users.length > MAX_TABLED_USERS ? `the nearest ${MAX_TABLED_USERS} of ${users.length}, ` : "";
    byId("stamp").textContent = `${cut}stamp_ns ${scene.stampNs}`;
    this.warnings.mark(timeS);
    this.outages.mark(timeS);
    fillTable("users",
      ["", "Distance", "Speed", "Motion", "Head", "Crossing", "Intent to cross", "Risk", "Conflict in", "Seen by"],
      users.slice(0, MAX_TABLED_USERS).map((user) => [
        user.colour, `${user.kind} ${user.id}`, `${Math.hypot(...user.at).toFixed(1)} m`,
        known(user.speed, (value) => `${value.toFixed(1)} m/s`), user.motion, user.head ?? "–",
        percent(user.crossing), percent(user.intent), percent(user.risk),
        known(user.conflictS, (value) => `${value.toFixed(1)} s`), user.seenBy.join(", ") || "predicted only",
      ]));
    fillTable("sensors", ["", "Status", ""], drive.sensors.map(({ name }, place) => [
      drive.colours[statuses[place] === "ok" ? "ok" : "caution"], name, statuses[place], scene.sensors[place].detail]));
    fillTable("latency", ["", "Now", "Median", "95%", "Worst"], this.latencies.map(
      ({ read, colour, name, figures }) => [colour, name, read(set).toFixed(1), ...figures]));
  }
}
