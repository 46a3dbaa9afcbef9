// Lanes of risk, warnings, state, sensor health and latency. However short, a fault stays in sight.

const GUTTER_PX = 116, RIGHT_PX = 12, AXIS_PX = 20, LANE_PX = 16, RISK_PX = 34, SPEED_PX = 24, CHART_PX = 20;
// Of more sensors, those that never fail share one lane.
const MAX_SENSOR_LANES = 3;
const MIN_FAULT_PX = 4;
const MIN_WINDOW_S = 2;
const TICKS_S = [0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 14400];
const STAGE_COLOURS = ["#7d8aa3", "#6e96ff", "#3fc4c0", "#c58cf2", "#e3cf6b"];
const HEALTHY = "#23603a", EXCESS = "#b9861f";

class Timeline {
  #lanes = document.createElement("canvas");
  #drawnKey = "";

  constructor(drive, seek, select, redraw) {
    Object.assign(this, { drive, redraw, startS: 0, timeS: 0 });
    this.wholeS = this.windowS = Math.max(drive.endS, 0.1);
    const { colours } = drive;
    const sensors = drive.sensors.map(({ name }, place) => (
      { name, spans: drive.spans((set) => set.statuses[place]), colour: () => colours.caution }));
    const sound = sensors.filter(({ spans }) => spans.every(({ text }) => text === "ok"));
    const shared = sensors.length > MAX_SENSOR_LANES && sound.length > 1 ? sound : [];
    this.rows = [
      { name: "warnings", spans: drive.spans((set) => (set.warned ? "warning" : "")), colour: () => colours.warning },
      { name: "health", spans: drive.spans((set) => set.state), colour: (text) => colours[text] },
      ...sensors.filter((lane) => !shared.includes(lane)),
      ...shared.slice(0, 1).map((lane) => (
        { ...lane, name: `${shared.length} ${shared.length < sensors.length ? "other " : ""}sensors` })),
    ];
    this.blind = drive.blindSpans();
    this.canvas = byId("timeline").firstElementChild;
    this.chartTop = AXIS_PX + RISK_PX + this.rows.length * LANE_PX + SPEED_PX;
    byId("timeline").style.height = `${this.chartTop + LANE_PX + CHART_PX + 4}px`;
    const timeOf = ({ offsetX }) => this.startS + (offsetX - GUTTER_PX) / this.pxPerS;
    this.canvas.addEventListener("pointerdown", (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      seek(timeOf(event));
      const { riskiest } = drive.sets[drive.numberAt(timeOf(event))];
      if (riskiest !== null && event.offsetY > AXIS_PX && event.offsetY < AXIS_PX + RISK_PX) select(riskiest);
    });
    this.canvas.addEventListener("pointermove", (event) => {
      if (!this.canvas.hasPointerCapture(event.pointerId)) return;
      seek(clamp(timeOf(event), this.startS, this.startS + this.windowS));
    });
    this.canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.zoom(event.deltaY > 0 ? 1.4 : 1 / 1.4, timeOf(event));
    }, { passive: false });
  }

  zoom(factor, aboutS = this.timeS) {
    const windowS = Math.min(Math.max(this.windowS * factor, MIN_WINDOW_S), this.wholeS);
    this.startS = clamp(aboutS - (aboutS - this.startS) * windowS / this.windowS, 0, this.wholeS - windowS);
    this.windowS = windowS;
    this.redraw();
  }

  draw(timeS, person) {
    const [pen, width, height] = fresh(this.canvas);
    if (timeS !== this.timeS && (timeS < this.startS || timeS > this.startS + this.windowS)) {
      this.startS = clamp(timeS - this.windowS / 4, 0, this.wholeS - this.windowS);
    }
    this.timeS = timeS;
    this.pxPerS = (width - GUTTER_PX - RIGHT_PX) / this.windowS;
    const key = [width, height, devicePixelRatio, this.startS, this.windowS, person?.id].join();
    if (key !== this.#drawnKey) this.#drawLanes(...fresh(this.#lanes, width, height), person);
    this.#drawnKey = key;
    pen.drawImage(this.#lanes, 0, 0, width, height);
    if (timeS < this.startS) return;
    trace(pen, [this.#x(timeS), AXIS_PX - 5, this.#x(timeS), height]);
    stroke(pen, "#ffffff", 2);
  }

  #x(timeS) {
    return GUTTER_PX + (timeS - this.startS) * this.pxPerS;
  }

  /** The left edge and width of each span in the window. */
  *#visible(spans, minPx) {
    for (const { start, end, text } of spans) {
      if (end < this.startS || start > this.startS + this.windowS) continue;
      const left = this.#x(Math.max(start, this.startS));
      const right = this.#x(Math.min(end, this.startS + this.windowS));
      yield [left, Math.max(right - left, minPx), text];
    }
  }

  #drawLanes(pen, width, height, person) {
    const tickS = TICKS_S.find((each) => each * this.pxPerS > 70) ?? this.windowS;
    for (let n = Math.ceil(this.startS / tickS); n * tickS <= this.startS + this.windowS; n++) {
      const x = this.#x(n * tickS);
      trace(pen, [x, 6, x, height]);
      stroke(pen, "#2b313c", 1);
      pen.fillStyle = DIM;
      if (x < width - 44) pen.fillText(clockText(n * tickS, tickS < 1 ? 1 : 0), x + 4, 11);
    }
    this.rows.forEach(({ name, spans, colour }, row) => {
      const top = AXIS_PX + RISK_PX + row * LANE_PX;
      pen.fillStyle = DIM;
      pen.fillText(name, 10, top + 7, GUTTER_PX - 14);
      pen.fillStyle = HEALTHY;
      for (const [left, size] of this.#visible(spans.filter((span) => span.text === "ok"), 0)) {
        pen.fillRect(left, top, size, LANE_PX - 3);
      }
      for (const [left, size, text] of this.#visible(spans.filter((span) => span.text !== "ok"), MIN_FAULT_PX)) {
        pen.fillStyle = colour(text);
        pen.fillRect(left, top, size, LANE_PX - 3);
        pen.fillStyle = "#0f1216";
        if (pen.measureText(text).width + 8 < size) pen.fillText(text, left + 4, top + 7.5);
      }
    });
    this.#drawCharts(pen, width);
    if (person) this.#drawPerson(pen, person);
    for (const [left, size, text] of this.#visible(this.blind, MIN_FAULT_PX)) {
      hatch(pen, left, AXIS_PX, size, height - AXIS_PX, 0.85);
      pen.save();
      Object.assign(pen, { fillStyle: "#fff", textAlign: "center", font: `bold ${FONT}` });
      const word = text.toUpperCase();
      if (pen.measureText(word).width + 4 < size) pen.fillText(word, left + size / 2, (AXIS_PX + height) / 2);
      pen.restore();
    }
  }

  /** The safe speed as an area, the car's as a line, and in amber what the car is faster by. */
  #drawSpeeds(pen, columns) {
    const topMps = Math.ceil(1.3 * Math.max(3, ...columns.map(({ hastiest }) => hastiest.speed)));
    const bottom = this.chartTop - 3, y = (mps) => bottom - (SPEED_PX - 3) * Math.min(mps / topMps, 1);
    const bar = (x, top, size, colour) => Object.assign(pen, { fillStyle: colour }).fillRect(x, top, 1, size);
    for (const { x, hastiest: { speed, safeSpeed } } of columns) {
      bar(x, y(safeSpeed), bottom - y(safeSpeed), "#35507a");
      if (safeSpeed !== null && speed > safeSpeed) bar(x, y(speed), y(safeSpeed) - y(speed), EXCESS);
      if (speed !== null) bar(x, y(speed) - 1, 1.5, "#d5dae3");
    }
    pen.fillStyle = DIM;
    pen.fillText(`speed, 0–${topMps} m/s`, 10, bottom - 10, GUTTER_PX - 14);
  }

  /** A band over the time for which they were tracked, and their own risk in it. */
  #drawPerson(pen, person) {
    for (const [left, size] of this.#visible([person], MIN_FAULT_PX)) {
      pen.fillStyle = "#ffffff22";
      pen.fillRect(left, AXIS_PX, size, RISK_PX - 3);
    }
    pen.fillStyle = SELECTED;
    for (const run of person.runs) {
      for (const [left, size] of this.#visible([run], 2)) pen.fillRect(left, AXIS_PX + (RISK_PX - 5) * (1 - run.risk), size, 2);
    }
    pen.fillText(person.name, 10, AXIS_PX + 22, GUTTER_PX - 14);
  }

  /** Each column shows the highest risk, the most road users and the slowest set that fall in it. */
  #drawCharts(pen, width) {
    const { sets } = this.drive, columns = [];
    for (let x = GUTTER_PX; x < width - RIGHT_PX; x++) {
      const timeS = this.startS + (x - GUTTER_PX) / this.pxPerS;
      const within = sets.slice(this.drive.numberAt(timeS), this.drive.numberAt(timeS + 1 / this.pxPerS) + 1)
        .filter((set) => set.until >= timeS);
      if (!within.length) continue;
      const slowest = within.reduce((a, b) => (b.totalMs > a.totalMs ? b : a));
      const [users, risk, warned] = ["users", "risk", "warned"].map((key) => within.reduce((most, set) => Math.max(most, set[key]), 0));
      const hastiest = within.reduce((a, b) => (b.speed - b.safeSpeed > a.speed - a.safeSpeed ? b : a));
      columns.push({ x, slowest, hastiest, users, risk, warned });
    }
    this.#drawSpeeds(pen, columns);
    const mostUsers = Math.max(1, ...columns.map((column) => column.users));
    // One slow start must not flatten the rest.
    const totals = columns.map((column) => column.slowest.totalMs).sort((a, b) => a - b);
    const topMs = Math.ceil(1.2 * (totals[Math.floor(0.95 * totals.length)] ?? 0) / 10) * 10 || 10;
    const [usersBottom, bottom] = [this.chartTop + LANE_PX - 3, this.chartTop + LANE_PX + CHART_PX];
    const { colours, cautionRisk } = this.drive;
    for (const { x, risk, warned } of columns) {
      pen.fillStyle = warned ? colours.warning : risk >= cautionRisk ? colours.caution : "#566178";
      pen.fillRect(x, AXIS_PX + RISK_PX - 3, risk >= cautionRisk ? 2 : 1, -Math.max(1, (RISK_PX - 3) * risk));
    }
    for (const { x, slowest, users } of columns) {
      pen.fillStyle = "#566178";
      pen.fillRect(x, usersBottom, 1, -(LANE_PX - 3) * users / mostUsers);
      let filled = 0;
      slowest.ms.forEach((ms, stage) => {
        const size = Math.min(CHART_PX * ms / topMs, CHART_PX - filled);
        pen.fillStyle = STAGE_COLOURS[stage % STAGE_COLOURS.length];
        pen.fillRect(x, bottom - filled, 1, -size);
        filled += size;
      });
    }
    pen.fillStyle = DIM;
    pen.fillText(`people, 0–${mostUsers}`, 10, this.chartTop + 7, GUTTER_PX - 14);
    pen.fillText("risk, 0–100%", 10, AXIS_PX + 7, GUTTER_PX - 14);
    pen.fillText(`latency, 0–${topMs} ms`, 10, bottom - 9, GUTTER_PX - 14);
  }
}
