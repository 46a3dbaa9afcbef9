// The selected person: their figures now, their risk over time, and when each sensor saw them.

const CARD_GUTTER_PX = 100, CARD_RISK_PX = 38, CARD_LANE_PX = 13, CARD_AXIS_PX = 15;

class PersonCard {
  #person = null;
  #lanes = [];

  constructor(drive, seek) {
    Object.assign(this, { drive, chart: byId("history").firstElementChild });
    const scrub = ({ offsetX }) => {
      const { start, runs } = this.#person;
      seek(clamp(start + (offsetX - CARD_GUTTER_PX) / this.#pxPerS(), start, drive.sets[runs.at(-1).last].time));
    };
    this.chart.onpointerdown = (event) => {
      this.chart.setPointerCapture(event.pointerId);
      scrub(event);
    };
    this.chart.onpointermove = (event) => this.chart.hasPointerCapture(event.pointerId) && scrub(event);
  }

  #pxPerS() {
    return (this.chart.clientWidth - CARD_GUTTER_PX - 10) / Math.max(this.#person.end - this.#person.start, 0.1);
  }

  /** `user` is the person in the present set, if they are in it. */
  draw(person, user, timeS) {
    byId("person").hidden = !person;
    if (!person) return;
    if (person !== this.#person) this.#introduce(person);
    const figures = user ? [
      ["From the car", figure(user.gapM, "m")], ["Risk", percent(user.risk)], ["Conflict in", figure(user.conflictS, "s")],
      ["Speed", figure(user.speed, "m/s")], ["Crossing", percent(user.crossing)], ["Intent to cross", percent(user.intent)],
    ] : [];
    byId("figures").replaceChildren(...figures.map(([name, text]) => element("div", [element("dt", name), element("dd", text)])));
    byId("doing").textContent = !user ? "Not tracked at this moment."
      : [user.warning && "WARNING", user.place, user.motion !== "unknown" && user.motion, user.head, !user.seenBy.length && "predicted only"]
        .filter(Boolean).join(" · ");
    this.#drawHistory(timeS);
  }

  #introduce(person) {
    const { drive } = this;
    this.#person = person;
    this.#lanes = drive.sensors.map(({ name }, place) => ({ name, runs: person.runs.filter((run) => run.seenBy.includes(place)) }))
      .filter(({ runs }) => runs.length);
    byId("person").style.setProperty("--mark", drive.colourOf(person));
    byId("name").textContent = person.name;
    byId("history").style.height = `${CARD_RISK_PX + this.#lanes.length * CARD_LANE_PX + CARD_AXIS_PX + 4}px`;
    const seen = this.#lanes.map(({ name, runs }) => `${name} ${spanText({ start: runs[0].start, end: runs.at(-1).end })}`);
    this.chart.ariaLabel = this.chart.title =
      `Tracked ${spanText(person)}, with a risk of up to ${percent(person.peak.risk)}. Seen by: ${seen.join(", ") || "none"}.`;
  }

  #drawHistory(timeS) {
    const [pen, width, height] = fresh(this.chart), person = this.#person, { colours, cautionRisk } = this.drive;
    const pxPerS = this.#pxPerS(), x = (atS) => Math.round(CARD_GUTTER_PX + (atS - person.start) * pxPerS);
    const bar = ({ start, end }, top, size, colour) =>
      Object.assign(pen, { fillStyle: colour }).fillRect(x(start), top, Math.max(x(end) - x(start), 2), size);
    const label = (text, left, y) => Object.assign(pen, { fillStyle: DIM }).fillText(text, left, y, CARD_GUTTER_PX - 14);
    pen.font = "11px system-ui, sans-serif";
    bar(person, 0, CARD_RISK_PX, "#0f1216");
    for (const run of person.runs.toSorted((a, b) => a.risk - b.risk)) {
      const colour = run.warned ? colours.warning : run.risk >= cautionRisk ? colours.caution : "#7d8aa3";
      bar(run, CARD_RISK_PX, -Math.max(1, CARD_RISK_PX * run.risk), colour);
    }
    label("risk, 0–100%", 10, 12);
    label(`peak ${percent(person.peak.risk)}`, 10, 26);
    this.#lanes.forEach(({ name, runs }, row) => {
      const top = CARD_RISK_PX + 4 + row * CARD_LANE_PX;
      bar(person, top, CARD_LANE_PX - 4, "#0f1216");
      for (const run of runs) bar(run, top, CARD_LANE_PX - 4, "#8fb0ff");
      label(name, 10, top + 5);
    });
    label(clockText(person.start), CARD_GUTTER_PX, height - 8);
    pen.textAlign = "right";
    label(clockText(person.end), width - 10, height - 8);
    if (!this.drive.covers(person, timeS)) return;
    trace(pen, [x(timeS), 0, x(timeS), height - CARD_AXIS_PX]);
    stroke(pen, SELECTED, 2);
  }

  /** A close-up from the camera in which they are tallest, of those that saw them if any did. */
  drawPortrait(sightings, seenBy = []) {
    const tallness = ({ corners }) => corners[3] - corners[1];
    const [best] = sightings.toSorted((a, b) => seenBy.includes(b.name) - seenBy.includes(a.name) || tallness(b) - tallness(a));
    byId("portrait").hidden = !best;
    if (!best) return;
    const [pen, width, height] = fresh(byId("portrait").firstElementChild), [left, top, right, bottom] = best.corners;
    const scale = 0.85 * Math.min(width / Math.max(right - left, 8), height / Math.max(bottom - top, 16));
    pen.translate(width / 2, height / 2);
    pen.scale(scale, scale);
    pen.drawImage(best.image, -(left + right) / 2, -(top + bottom) / 2, ...best.size);
  }
}
