// Reads the blocks that follow the page. Scenes and pictures stay packed until they are shown.

const UNPACKED_KEPT = 24;

/** The index of the last item whose key is at most `value`, or -1. */
function lastAtMost(items, value, key) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (key(items[middle]) <= value) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

class Drive {
  sets = [];
  warnings = [];
  stages = [];
  outages = [];
  people = new Map();
  behindM = 0;
  faults = null;
  #blocks = [];
  #snapshots = new Map();
  #unpacked = new Map();

  constructor() {
    // A full disk may have cut the last block short, and only a whole one has its closing line.
    const elements = [...document.querySelectorAll('script[type="text/plain"]')]
      .filter((element) => element.nextSibling);
    elements.forEach((element, place) => {
      const [kind, packed] = [element.className, elements[place + 1]];
      if (kind === "header" || kind === "ending") Object.assign(this, JSON.parse(element.text));
      if (kind === "sets" && packed) this.#addSets(JSON.parse(element.text), packed);
      if (kind === "snapshot") {
        const { set, sensors } = JSON.parse(element.text);
        sensors.forEach((name, slot) => {
          const image = elements[place + 2 + slot];
          if (!this.#snapshots.has(name)) this.#snapshots.set(name, []);
          if (image) this.#snapshots.get(name).push({ set, slot, packed, image });
        });
      }
    });
    for (const list of this.#snapshots.values()) list.sort((a, b) => a.set - b.set);
    this.endS = this.sets.at(-1)?.time ?? 0;
    // A set holds until the next, but not for ever: past that, nothing was published.
    this.sets.forEach((set, number) => {
      set.next = this.sets[number + 1]?.time ?? set.time;
      set.until = Math.min(set.next, set.time + this.validForS);
    });
    for (const person of this.people.values()) this.#sumUp(person);
  }

  #addSets({ rows, warnings, stages, people, behindM, outages }, packed) {
    this.#blocks.push({ first: this.sets.length, packed });
    for (const [time, state, users, warned, statuses, ms, speed, safeSpeed] of rows) {
      const named = statuses.map((status) => this.statuses[status]);
      const totalMs = ms.reduce((sum, each) => sum + each, 0);
      this.sets.push({ time, state: this.states[state], users, warned, statuses: named, ms, totalMs, speed, safeSpeed, risk: 0, riskiest: null });
    }
    this.warnings.push(...warnings);
    Object.assign(this, { stages, behindM });
    // An outage that lasts comes again in each block, with a later end.
    Object.assign(this.outages, outages);
    for (const [key, { kind, nearestM, runs }] of Object.entries(people)) {
      const id = Number(key), person = this.people.get(id) ?? { id, nearestM, runs: [] };
      this.people.set(id, Object.assign(person, { kind, nearestM: Math.min(person.nearestM, nearestM) }));
      for (const [first, last, percent, warned, seenBy] of runs) {
        person.runs.push({ first, last, risk: percent / 100, warned, seenBy });
      }
    }
  }

  #sumUp(person) {
    const { runs, id } = person;
    for (const run of runs) {
      Object.assign(run, { start: this.sets[run.first].time, end: this.sets[run.last].until });
      for (const set of this.sets.slice(run.first, run.last + 1)) {
        if (run.risk > set.risk) Object.assign(set, { risk: run.risk, riskiest: id });
      }
    }
    Object.assign(person, {
      name: `${person.kind} ${id}`,
      start: runs[0].start,
      end: runs.at(-1).end,
      peak: runs.reduce((a, b) => (b.risk > a.risk ? b : a)),
      warned: runs.some((run) => run.warned),
    });
  }

  /** A span's end belongs to what follows, unless the drive ends there. */
  covers({ start, end }, timeS) {
    return start <= timeS && (timeS < end || end >= this.endS);
  }

  colourOf({ warned, peak, kind }) {
    const { warning, caution, [kind]: plain = "#ebebeb" } = this.colours;
    return warned ? warning : peak.risk >= this.cautionRisk ? caution : plain;
  }

  /** The moment up to which a warning stayed up. */
  endOf({ id, set }) {
    const { runs } = this.people.get(id);
    let place = lastAtMost(runs, set, (run) => run.first);
    while (runs[place + 1]?.warned && runs[place + 1].first === runs[place].last + 1) place++;
    return runs[place].end;
  }

  isSilentAt(timeS) {
    const set = this.sets[this.numberAt(timeS)];
    // Times are whole milliseconds, which sums of floats miss by a little.
    return set.until < set.next - 1e-6 && timeS > set.until - 1e-6;
  }

  numberAt(timeS) {
    return Math.max(0, lastAtMost(this.sets, timeS, (set) => set.time));
  }

  /** Runs of sets for which `label` gives the same text; an empty text is no run. */
  spans(label) {
    const spans = [];
    let before = "";
    for (const set of this.sets) {
      const text = label(set);
      if (text && text === before) spans.at(-1).end = set.until;
      else if (text) spans.push({ start: set.time, end: set.until, text });
      before = set.until < set.next ? "" : text;
    }
    return spans;
  }

  /** Each stretch without a usable output: blind, or silent for longer than an output is valid. */
  blindSpans() {
    return this.outages.filter(({ sensor, status }) => !sensor && status !== "degraded")
      .map(({ start_s, end_s, status }) => ({ start: start_s, end: end_s, text: status }));
  }

  async scene(number) {
    const block = this.#blocks[lastAtMost(this.#blocks, number, (each) => each.first)];
    const scenes = await this.#unpack(block.packed);
    return scenes.slice(0, number - block.first + 1).findLast(Boolean);
  }

  /** The sensor's newest picture at that set, with what was drawn over it then. */
  async snapshot(name, number) {
    const list = this.#snapshots.get(name) ?? [];
    const found = list[lastAtMost(list, number, (each) => each.set)];
    if (!found) return null;
    const image = await this.#cached(found.image, (blob) => createImageBitmap(blob));
    const overlay = (await this.#unpack(found.packed))[found.slot];
    return { image, overlay, ageS: this.sets[number].time - this.sets[found.set].time };
  }

  #unpack(element) {
    return this.#cached(element, (blob) =>
      new Response(blob.stream().pipeThrough(new DecompressionStream("deflate"))).json());
  }

  #cached(element, decode) {
    let value = this.#unpacked.get(element);
    if (!value) {
      const text = atob(element.text);
      const bytes = new Uint8Array(text.length);
      for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
      value = decode(new Blob([bytes]));
    }
    this.#unpacked.delete(element);
    this.#unpacked.set(element, value);
    if (this.#unpacked.size > UNPACKED_KEPT + 2 * this.sensors.length) {
      this.#unpacked.delete(this.#unpacked.keys().next().value);
    }
    return value;
  }
}
