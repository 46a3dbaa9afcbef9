// Keeps every view on one moment and one person, and changes them.

const LEAP_S = 5;
// Browsers limit how often the address may change.
const ADDRESS_STEP_MS = 350;

class Player {
  timeS = 0;
  person = null;
  #addressTimer = null;
  #withOverlay = true;
  #playing = null;
  #isDrawing = false;
  #isBehind = false;

  constructor(drive) {
    this.drive = drive;
    const [seek, select, redraw] = [(timeS) => this.seek(timeS), (id) => this.select(id), () => this.redraw()];
    this.cameras = new Cameras(drive, select, redraw);
    this.above = new AbovePanel(drive, select, redraw);
    this.timeline = new Timeline(drive, seek, select, redraw);
    this.lists = new Lists(drive, (entry) => this.#goTo(entry));
    this.card = new PersonCard(drive, seek);
    this.panels = new Panels(drive, select);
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
      n: () => this.#goTo(this.lists.warningFrom(this.timeS, this.person?.id, 1)),
      p: () => this.#goTo(this.lists.warningFrom(this.timeS, this.person?.id, -1)),
      j: () => this.#goTo(this.lists.personFrom(this.person?.id, 1)),
      k: () => this.#goTo(this.lists.personFrom(this.person?.id, -1)),
      escape: () => this.cameras.shrink() || this.select(null),
      "+": () => this.timeline.zoom(1 / 2),
      "=": () => this.timeline.zoom(1 / 2),
      "-": () => this.timeline.zoom(2),
      o: () => {
        this.#withOverlay = !this.#withOverlay;
        byId("overlays").ariaPressed = this.#withOverlay;
        byId("overlays").textContent = this.#withOverlay ? "Overlays on" : "Overlays off";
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
    const buttons = { play: " ", overlays: "o", "next-warning": "n", "previous-warning": "p", "zoom-in": "+", "zoom-out": "-" };
    for (const [id, key] of Object.entries(buttons)) byId(id).onclick = keys[key];
    byId("next-warning").disabled = byId("previous-warning").disabled = !this.drive.warnings.length;
    byId("let-go").onclick = () => this.select(null);
    byId("scrubber").max = this.drive.endS;
    byId("scrubber").oninput = (event) => this.seek(event.target.valueAsNumber);
    addEventListener("hashchange", () => this.#followAddress());
    const observer = new ResizeObserver(() => this.redraw());
    for (const id of ["cameras", "above"]) observer.observe(byId(id));
  }

  #followAddress() {
    const given = new URLSearchParams(location.hash.slice(1));
    this.person = this.drive.people.get(Number(given.get("id"))) ?? null;
    this.seek(Number(given.get("t") ?? this.person?.peak.start) || 0);
  }

  #updateAddress() {
    this.#addressTimer ??= setTimeout(() => {
      this.#addressTimer = null;
      history.replaceState(null, "", `#t=${Number(this.#shownS().toFixed(3))}${this.person ? `&id=${this.person.id}` : ""}`);
    }, ADDRESS_STEP_MS);
  }

  /** The time of the set on the screen, which between two sets is the earlier one's. */
  #shownS() {
    const { drive, timeS } = this;
    return drive.isSilentAt(timeS) ? timeS : drive.sets[drive.numberAt(timeS)].time;
  }

  select(id) {
    this.person = this.drive.people.get(id) ?? null;
    this.#updateAddress();
    this.redraw();
  }

  seek(timeS) {
    this.#pause();
    this.#show(timeS);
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

  #goTo(entry) {
    if (!entry) return;
    this.person = this.drive.people.get(entry.id) ?? this.person;
    this.seek(entry.timeS);
  }

  #show(timeS) {
    const before = this.#momentKey();
    this.timeS = clamp(timeS, 0, this.drive.endS);
    byId("scrubber").value = this.timeS;
    byId("clock").value = `${clockText(this.#shownS(), 2)} / ${clockText(this.drive.endS, 2)}`;
    this.#updateAddress();
    if (this.#playing && this.#momentKey() === before) this.timeline.draw(this.timeS, this.person);
    else this.redraw();
  }

  #momentKey() {
    return `${this.drive.numberAt(this.timeS)} ${this.drive.isSilentAt(this.timeS)}`;
  }

  /** Unpacking takes a moment, so requests that come meanwhile are merged into one. */
  async redraw() {
    this.timeline.draw(this.timeS, this.person);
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
    const isSilent = drive.isSilentAt(timeS), { person } = this;
    const state = isSilent ? "no output" : set.state;
    const statuses = set.statuses.map((status) => (isSilent ? "no output" : status));
    const scan = snapshots
      .filter((snapshot, place) => snapshot && !drive.sensors[place].isCamera && statuses[place] === "ok")
      .sort((a, b) => a.ageS - b.ageS)[0];
    const faults = drive.sensors.flatMap(({ name }, place) => (statuses[place] === "ok" ? [] : `${name} ${statuses[place]}`));
    const trouble = faults.join(", ") || (state === "ok" ? "" : state);
    const users = isSilent ? [] : scene.users.map((user) => ({ ...user, place: scene.street?.places[user.id] }));
    // First, since the card takes its room from the view from above.
    const user = users.find(({ id }) => id === person?.id);
    this.card.draw(person, user, timeS);
    const sightings = this.cameras.draw(isSilent ? [] : snapshots, statuses, this.#withOverlay, person?.id);
    this.card.drawPortrait(sightings, user?.seenBy);
    this.above.draw(scene, scan, state, trouble, person?.id);
    this.lists.mark(timeS, person?.id);
    this.panels.draw(set, scene, users, state, statuses, person?.id);
  }
}

addEventListener("DOMContentLoaded", () => {
  const drive = new Drive();
  // The replay wrote its last block before it took the banner away, so a copy has lost it.
  if (!drive.faults && !byId("incomplete")) {
    byId("top").prepend(element("p", "Incomplete: this file is cut short. The rest of the drive is missing.", { id: "incomplete" }));
  }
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
