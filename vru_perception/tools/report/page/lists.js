// The lists of the drive's people, warnings and outages.

// A flapping sensor has thousands of outages and a town thousands of people; the timeline has all.
const MAX_LISTED = 500;

/** Stretches of the drive, each of which jumps to a moment. Those under way are marked. */
class JumpList {
  #revealed = null;

  constructor(id, entries, total, goTo, emptyText) {
    Object.assign(this, { entries, box: byId(id) });
    for (const entry of entries) {
      const parts = [element("time", spanText(entry)), element("b", entry.title), element("span", entry.text)];
      entry.button = element("button", parts, { onclick: () => goTo(entry), title: entry.text, style: `--mark: ${entry.colour}` });
      this.box.append(element("li", entry.button));
    }
    const note = entries.length < total ? `${total - entries.length} lesser ones are not listed.` : !total && emptyText;
    if (note) this.box.append(element("li", note, { className: "none" }));
    if (total) this.box.previousElementSibling.append(element("small", `${total}`));
  }

  /** `inFocus` picks the entry to scroll to. */
  mark(isCurrent, selected, inFocus) {
    for (const entry of this.entries) {
      const current = isCurrent(entry) ? "true" : null;
      if (entry.button.ariaCurrent !== current) entry.button.ariaCurrent = current;
      entry.button.classList.toggle("selected", selected !== undefined && entry.id === selected);
    }
    const entry = this.entries.findLast(inFocus);
    if (entry && entry !== this.#revealed) reveal(entry.button.parentElement, this.box);
    this.#revealed = entry;
  }
}

class Lists {
  constructor(drive, goTo) {
    this.drive = drive;
    const none = byId("incomplete") ? "None in this part." : "None.";
    const unseen = drive.blindSpans().length ? "None, but the car was blind at times." : none;
    this.people = new JumpList("people", this.#people(), drive.people.size, goTo, unseen);
    this.warnings = new JumpList("warnings", this.#warnings(), drive.warnings.length, goTo, unseen);
    this.outages = new JumpList("outages", this.#outages(), drive.outages.length, goTo, none);
  }

  #people() {
    const { drive } = this;
    return [...drive.people.values()]
      .sort((a, b) => b.peak.risk - a.peak.risk || a.nearestM - b.nearestM).slice(0, MAX_LISTED)
      .map((person) => ({
        id: person.id, start: person.start, end: person.end, timeS: person.peak.start,
        title: person.name, colour: drive.colourOf(person),
        text: `risk up to ${percent(person.peak.risk)}, nearest ${figure(person.nearestM, "m")}`,
      }));
  }

  #warnings() {
    const { drive } = this;
    return drive.warnings.map(({ set, id, name, text }) => {
      const start = drive.sets[set].time;
      return { id, start, end: drive.endOf({ id, set }), timeS: start, title: name, text, colour: drive.colours.warning };
    });
  }

  #outages() {
    const { outages, colours } = this.drive;
    return outages.map(({ sensor, status, start_s: start, end_s: end, cause }) => {
      const isBlind = !sensor && status !== "degraded";
      const title = isBlind ? status.toUpperCase() : `${sensor} ${status}`.trim();
      return { start, end, timeS: start, isBlind, title, text: cause, colour: isBlind ? colours.blind : colours.caution };
    }).sort((a, b) => b.isBlind - a.isBlind || (b.end - b.start) - (a.end - a.start))
      .slice(0, MAX_LISTED).sort((a, b) => a.start - b.start);
  }

  /** The next warning, or with `by` = -1 the one before. Several may begin at one moment. */
  warningFrom(timeS, id, by) {
    const { entries } = this.warnings;
    const place = entries.findIndex((entry) => entry.timeS === timeS && entry.id === id);
    if (place >= 0) return entries[place + by];
    return by > 0 ? entries.find((entry) => entry.timeS > timeS) : entries.findLast((entry) => entry.timeS < timeS);
  }

  personFrom(id, by) {
    const { entries } = this.people;
    return entries[Math.max(0, entries.findIndex((entry) => entry.id === id) + by)];
  }

  mark(timeS, selected) {
    const isCurrent = (entry) => this.drive.covers(entry, timeS);
    // A track may be unreported for a while between its first set and its last.
    const number = this.drive.numberAt(timeS), isHere = (entry) => {
      const { runs } = this.drive.people.get(entry.id);
      return isCurrent(entry) && runs[lastAtMost(runs, number, (run) => run.first)].last >= number;
    };
    this.people.mark(isHere, selected, (entry) => entry.id === selected);
    this.warnings.mark(isCurrent, selected, isCurrent);
    this.outages.mark(isCurrent, selected, isCurrent);
  }
}
