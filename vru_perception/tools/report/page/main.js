// Keeps every view on one moment, and moves that moment.

const LEAP_S = 5;

class Player {
  timeS = 0;
  #withOverlay = true;
  #playing = null;
  #isDrawing = false;
  #isBehind = false;

  constructor(drive) {
    this.drive = drive;
    const [seek, redraw] = [(timeS) => this.seek(timeS), () => this.redraw()];
    this.cameras = drive.sensors.map(({ name, isCamera }) => isCamera && new CameraPanel(name));
    this.above = new AbovePanel(drive, redraw);
    this.timeline = new Timeline(drive, seek, redraw);
    this.panels = new Panels(drive, seek);
    this.#connect();
    this.#followAddress();
  }

  #connect() {
    const keys = {
      " ": () => this.toggle(),
      arrowleft: (event) => (event.shiftKey ? this.seek(this.timeS - LEAP_S) : this.#step(-1)),
      arrowright: (event) => (event.shiftKey ? this.seek(this.timeS + LEAP_S) : this.#step(1)),
      home: () => this.seek(0),
      end: () => this.seek(Infinity),
      n: () => this.#toWarning(this.panels.warnings.entries.find(({ timeS }) => timeS > this.timeS)),
      p: () => this.#toWarning(this.panels.warnings.entries.findLast(({ timeS }) => timeS < this.timeS)),
      "+": () => this.timeline.zoom(1 / 2),
      "=": () => this.timeline.zoom(1 / 2),
      "-": () => this.timeline.zoom(2),
      o: () => {
        this.#withOverlay = !this.#withOverlay;
        this.redraw();
      },
    };
    addEventListener("keydown", (event) => {
      const act = keys[event.key.toLowerCase()];
      if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      act(event);
    });
    // Or the space bar would also press the button that was last clicked.
    addEventListener("keyup", (event) => event.key === " " && event.preventDefault());
    const buttons = { play: " ", "next-warning": "n", "previous-warning": "p", "zoom-in": "+", "zoom-out": "-" };
    for (const [id, key] of Object.entries(buttons)) byId(id).onclick = keys[key];
    byId("next-warning").disabled = byId("previous-warning").disabled = !this.drive.warnings.length;
    byId("scrubber").max = this.drive.endS;
    byId("scrubber").oninput = (event) => this.seek(event.target.valueAsNumber);
    addEventListener("hashchange", () => this.#followAddress());
    new ResizeObserver(() => this.redraw()).observe(byId("views"));
  }

  #followAddress() {
    this.seek(Number(new URLSearchParams(location.hash.slice(1)).get("t")) || 0);
  }

  seek(timeS) {
    this.#pause();
    this.#show(timeS);
    // Browsers limit how often the address may change.
    clearTimeout(this.addressTimer);
    this.addressTimer = setTimeout(
      () => history.replaceState(null, "", `#t=${Number(this.timeS.toFixed(4))}`), 300);
  }

  toggle() {
    if (this.#playing) return this.seek(this.timeS);
    if (this.timeS >= this.drive.endS) this.timeS = 0;
    byId("play").textContent = "Pause";
    let lastMs = null;
    const advance = (nowMs) => {
      // A hidden tab gets no frames, and must not leap ahead when it is shown again.
      const stepS = Math.min((nowMs - (lastMs ?? nowMs)) / 1000, 0.5) * byId("rate").value;
      lastMs = nowMs;
      if (this.timeS + stepS >= this.drive.endS) return this.seek(Infinity);
      this.#playing = requestAnimationFrame(advance);
      this.#show(this.timeS + stepS);
    };
    this.#playing = requestAnimationFrame(advance);
  }

  #pause() {
    cancelAnimationFrame(this.#playing);
    this.#playing = null;
    byId("play").textContent = "Play";
  }

  #step(by) {
    const { sets } = this.drive;
    this.seek(sets[clamp(this.drive.numberAt(this.timeS) + by, 0, sets.length - 1)].time);
  }

  #toWarning(entry) {
    if (entry) this.seek(entry.timeS);
  }

  #show(timeS) {
    const before = this.#momentKey();
    this.timeS = clamp(timeS, 0, this.drive.endS);
    byId("scrubber").value = this.timeS;
    byId("clock").value = `${clockText(this.timeS)} / ${clockText(this.drive.endS)}`;
    if (this.#playing && this.#momentKey() === before) this.timeline.draw(this.timeS);
    else this.redraw();
  }

  #momentKey() {
    const number = this.drive.numberAt(this.timeS);
    return `${number} ${this.timeS > this.drive.sets[number].until}`;
  }

  /** Unpacking takes a moment, so requests that come meanwhile are merged into one. */
  async redraw() {
    this.timeline.draw(this.timeS);
    this.#isBehind = true;
    if (this.#isDrawing) return;
    this.#isDrawing = true;
    document.body.ariaBusy = "true";
    try {
      while (this.#isBehind) {
        this.#isBehind = false;
        await this.#draw(this.timeS);
      }
    } finally {
      this.#isDrawing = false;
      document.body.ariaBusy = "false";
    }
  }

  async #draw(timeS) {
    const { drive } = this;
    const number = drive.numberAt(timeS), set = drive.sets[number];
    const [scene, ...snapshots] = await Promise.all(
      [drive.scene(number), ...drive.sensors.map(({ name }) => drive.snapshot(name, number))]);
    const isSilent = timeS > set.until;
    const state = isSilent ? "no output" : set.state;
    const statuses = set.statuses.map((status) => (isSilent ? "no output" : status));
    let scan = null;
    this.cameras.forEach((camera, place) => {
      const snapshot = isSilent ? null : snapshots[place];
      if (camera) camera.draw(snapshot, statuses[place], this.#withOverlay);
      else if (statuses[place] === "ok" && snapshot && !(scan?.ageS <= snapshot.ageS)) scan = snapshot;
    });
    this.above.draw(scene, scan, state);
    this.panels.draw(timeS, set, scene, state, statuses);
  }
}

addEventListener("DOMContentLoaded", () => {
  const drive = new Drive();
  if (!drive.sets.length) {
    byId("totals").replaceChildren(element("li", "No set was processed", { className: "blind" }));
    byId("faults").append(...(drive.faults ?? []).map((text) => element("li", text)));
    return;
  }
  for (const [name, colour] of Object.entries(drive.colours)) {
    document.documentElement.style.setProperty(`--${name}`, colour);
  }
  new Player(drive);
});
