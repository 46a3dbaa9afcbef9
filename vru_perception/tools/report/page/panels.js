// The totals, the line on the present moment, and the tables.

const MAX_TABLED_USERS = 50;

function lengthOf(spans) {
  const lengthS = spans.reduce((sum, { start, end }) => sum + end - start, 0);
  return lengthS < 0.05 ? "a moment" : figure(lengthS, "s");
}

/** Gives the rows that it made. */
function fillTable(id, headings, rows) {
  const made = rows.map(([colour, ...cells]) =>
    element("tr", cells.map((text) => element("td", text)), { style: `--mark: ${colour}` }));
  byId(id).replaceChildren(element("tr", headings.map((text) => element("th", text))), ...made);
  return made;
}

class Panels {
  #revealed = null;

  constructor(drive, select) {
    this.drive = drive;
    const { sets } = drive;
    // Rows are made anew for each set, so during play none lasts from press to release.
    byId("users").onpointerdown = ({ target }) => target.closest("[data-id]") && select(Number(target.closest("tr").dataset.id));
    this.#showTotals(drive.blindSpans());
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

  #showTotals(blind) {
    const { drive } = this;
    const degraded = drive.spans((set) => (set.state === "degraded" ? "degraded" : ""));
    const chips = [
      [`${clockText(drive.endS)} long`],
      [counted(drive.sets.length, "set")],
      [counted(drive.people.size, "road user")],
      [counted(drive.warnings.length, "warning"), drive.warnings.length ? "warning" : ""],
      degraded.length && [`Degraded for ${lengthOf(degraded)}`, "degraded"],
      blind.length && [`BLIND for ${lengthOf(blind)}`, "blind"],
      byId("incomplete") ? ["The rest is not known", "blind"] : !blind.length && ["Never blind"],
    ];
    byId("totals").replaceChildren(
      ...chips.filter(Boolean).map(([text, className = ""]) => element("li", text, { className })));
  }

  draw(set, scene, users, state, statuses, selected) {
    const { drive } = this;
    const isSilent = state === "no output", warned = users.filter((user) => user.warning);
    byId("now").className = isSilent || state === "blind" ? "blind" : "";
    byId("now").style.setProperty("--state", drive.colours[state]);
    // The state speaks of the sensors, but beside a warning "OK" would be read as the road's.
    byId("state").textContent = state === "ok" && warned.length ? "" : state;
    byId("reason").textContent = byId("reason").title = isSilent ? "The bag holds nothing here." : scene.reason;
    byId("alert").textContent = warned.slice(0, 3).map((user) =>
      `Warning: ${user.kind} ${user.id}, ${user.conflictS === null ? "in the corridor" : `conflict in ${figure(user.conflictS, "s")}`}`)
      .concat(warned.length > 3 ? `${warned.length - 3} more` : []).join(" · ");
    const street = isSilent ? null : scene.street;
    byId("safe-speed").textContent = street ? `Safe speed ${figure(set.safeSpeed, "m/s")}: ${street.limit}` : "";
    byId("safe-speed").className = set.speed > set.safeSpeed || !set.safeSpeed ? "exceeded" : "";
    this.#drawUsers(users, isSilent ? "" : scene.stampNs, selected);
    fillTable("sensors", ["", "Status", ""], drive.sensors.map(({ name }, place) => [
      drive.colours[statuses[place] === "ok" ? "ok" : "caution"], name, statuses[place], scene.sensors[place].detail]));
    fillTable("latency", ["", "Now", "Median", "95%", "Worst"], this.latencies.map(
      ({ read, colour, name, figures }) => [colour, name, read(set).toFixed(1), ...figures]));
  }

  #drawUsers(users, stampNs, selected) {
    // Few rows are in sight, so those who matter most come first; the rest stay nearest first.
    const urgency = ({ warning, risk }) => warning + (risk >= this.drive.cautionRisk ? risk : 0);
    const shown = users.toSorted((a, b) => urgency(b) - urgency(a))
      .filter(({ id }, place) => place < MAX_TABLED_USERS || id === selected);
    byId("stamp").textContent = (shown.length < users.length ? `${shown.length} of ${users.length}, ` : "") + (stampNs && `stamp_ns ${stampNs}`);
    const rows = fillTable("users",
      ["", "From the car", "Risk", "Conflict in", "Speed", "Crossing", "Place", "Seen by"],
      shown.map((user) => [
        user.colour, `${user.kind} ${user.id}`, figure(user.gapM, "m"), percent(user.risk), figure(user.conflictS, "s"),
        figure(user.speed, "m/s"), percent(user.crossing), user.place ?? "–", user.seenBy.join(", ") || "predicted only",
      ]));
    shown.forEach(({ id }, place) => {
      rows[place].dataset.id = id;
      if (id !== selected) return;
      rows[place].className = "selected";
      if (id !== this.#revealed) reveal(rows[place], byId("users").parentElement, byId("users").rows[0].offsetHeight);
    });
    this.#revealed = selected;
  }
}
