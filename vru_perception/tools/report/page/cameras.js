// The cameras' pictures, each with the boxes and paths of the set that it was taken in.

const MAX_CAMERA_LABELS = 12;
// A picture this much older than the moment shown says so.
const STALE_PICTURE_S = 0.25;
// In a narrower picture, labels would hide the people, so they hold only the id.
const FULL_LABELS_PX = 480;
const GAP_PX = 6, THUMBNAIL_PX = 72, BOX_MARGIN_PX = 5;
// Cameras that look the same way keep their order, which is by rank.
const SECTOR_DEG = 30;
// What the pictures leave for the table under them.
const TABLE_PX = 118;

class CameraPanel {
  aspect = 16 / 9;
  #targets = [];

  constructor(name, place, select, enlarge) {
    Object.assign(this, { name, place });
    this.canvas = element("canvas", [], { role: "img", ariaLabel: `The picture from ${name}` });
    this.caption = element("figcaption");
    this.button = element("button", "⤢", { title: "Enlarge or shrink", ariaLabel: `Enlarge ${name}`, onclick: enlarge });
    this.figure = element("figure", [this.canvas, this.caption, this.button]);
    byId("cameras").append(this.figure);
    this.canvas.onclick = (event) => (this.#idAt(event) === undefined ? enlarge() : select(this.#idAt(event)));
    this.canvas.onpointermove = (event) => (this.canvas.style.cursor = this.#idAt(event) === undefined ? "" : "pointer");
  }

  /** The smallest box wins, or someone behind another could never be picked. */
  #idAt({ offsetX: x, offsetY: y }) {
    return this.#targets
      .filter(({ left, top, right, bottom }) => Math.max(left - x, x - right, top - y, y - bottom) < BOX_MARGIN_PX)
      .sort((a, b) => (a.right - a.left) - (b.right - b.left))[0]?.id;
  }

  /** Gives where the selected person is in the picture, if they are. */
  draw(snapshot, status, withOverlay, selected) {
    const [pen, width, height] = fresh(this.canvas), notes = [];
    let sighting = null;
    this.#targets = [];
    // A covered camera's own picture tells why; any other would be from before the fault.
    if (snapshot && (status === "ok" || snapshot.ageS === 0)) {
      const { image, overlay, ageS } = snapshot;
      if (ageS > STALE_PICTURE_S) notes.push(`from ${ageS.toFixed(1)} s earlier`);
      // A box's label is the class and the id, and then perhaps more.
      const boxes = overlay.boxes.map(([colour, text, corners]) => ({ colour, text, corners, id: Number(text.match(/\d+/)) }));
      const box = boxes.find(({ id }) => id === selected);
      if (box) sighting = { name: this.name, image, size: overlay.size, corners: box.corners };
      pen.save();
      this.#drawPicture(pen, width, height, snapshot, withOverlay && boxes, selected);
      pen.restore();
    } else if (status === "ok") {
      notes.push("no picture yet");
    }
    this.caption.replaceChildren(element("b", this.name), ...notes.map((note) => ` · ${note}`));
    if (!withOverlay) this.caption.append(" · ", element("em", "overlays off"));
    this.figure.classList.toggle("selected", Boolean(sighting));
    if (status !== "ok") notice(pen, width, height, "OUT", `${this.name}: ${status}`);
    return sighting;
  }

  #drawPicture(pen, width, height, { image, overlay }, boxes, selected) {
    const scale = Math.min(width / overlay.size[0], height / overlay.size[1]);
    const [across, down] = overlay.size.map((side) => side * scale);
    const [x, y] = [(width - across) / 2, (height - down) / 2], isSmall = across < FULL_LABELS_PX;
    pen.translate(x, y);
    pen.rect(0, 0, across, down);
    pen.clip();
    pen.drawImage(image, 0, 0, across, down);
    if (!boxes) return;
    for (const [colour, opacity, lineWidth, points] of overlay.lines) {
      trace(pen, points, scale);
      stroke(pen, colour, (lineWidth + 0.3) * (isSmall ? 0.5 : 1), opacity);
    }
    const labels = boxes.map(({ colour, text, corners, id }) => {
      const [left, top, right, bottom] = corners.map((each) => each * scale), isSelected = id === selected;
      this.#targets.push({ id, left: left + x, top: top + y, right: right + x, bottom: bottom + y });
      pen.beginPath();
      pen.roundRect(left, top, right - left, bottom - top, 3);
      stroke(pen, colour, isSmall ? 1.3 : 2);
      if (isSelected) {
        pen.beginPath();
        pen.roundRect(left - 4, top - 4, right - left + 8, bottom - top + 8, 5);
        stroke(pen, SELECTED, 2.5);
      }
      return { text: isSmall ? `${id}` : text, x: left - 1, y: top - (isSelected ? 6 : 1), colour, isSelected };
    });
    if (down > THUMBNAIL_PX) drawLabels(pen, selectedFirst(labels).slice(0, MAX_CAMERA_LABELS), across);
  }
}

class Cameras {
  #enlarged = null;

  constructor(drive, select, redraw) {
    this.redraw = redraw;
    this.panels = drive.sensors.flatMap(({ name, isCamera }, place) => (
      isCamera ? new CameraPanel(name, place, select, () => this.#enlarge(place === this.#enlarged ? null : place)) : []));
    document.body.classList.toggle("no-cameras", !this.panels.length);
    document.body.classList.toggle("many-cameras", this.panels.length > 4);
  }

  #enlarge(place) {
    this.#enlarged = place;
    document.body.classList.toggle("enlarged", place !== null);
    for (const panel of this.panels) panel.button.ariaPressed = panel.place === place;
    this.redraw();
  }

  /** Says whether a picture was enlarged. */
  shrink() {
    const was = this.#enlarged !== null;
    if (was) this.#enlarge(null);
    return was;
  }

  /** Gives the selected person's sightings. Snapshots and statuses go by a sensor's place. */
  draw(snapshots, statuses, withOverlay, selected) {
    for (const panel of this.panels) {
      const { size, bearingDeg } = snapshots[panel.place]?.overlay ?? {};
      if (!size) continue;
      panel.aspect = size[0] / size[1];
      // Those that look ahead come first and then the rest, each from left to right.
      const sector = Math.round(bearingDeg / SECTOR_DEG) * SECTOR_DEG;
      panel.figure.style.order = Math.abs(sector) < 90 ? -sector : 360 + (sector + 360) % 360;
    }
    if (this.panels.length) this.#arrange();
    return this.panels.flatMap((panel) => panel.draw(snapshots[panel.place], statuses[panel.place], withOverlay, selected) ?? []);
  }

  /** As many columns as show the pictures largest; an enlarged one has the rest in a row below. */
  #arrange() {
    const { style, clientWidth: width, parentElement: column } = byId("cameras");
    const large = this.panels.filter(({ place }) => this.#enlarged === null || place === this.#enlarged);
    const smallCount = this.panels.length - large.length, stripPx = smallCount ? THUMBNAIL_PX + GAP_PX : 0;
    // In a narrow window the page scrolls, and the column takes its height from the pictures.
    const isStacked = getComputedStyle(column).display === "contents";
    const tablePx = this.#enlarged === null ? TABLE_PX : 0;
    const room = (isStacked ? 0.45 * innerHeight : column.clientHeight - tablePx) - stripPx;
    const { columns, rows, height } = large.map((_, place) => {
      const columns = place + 1, rows = Math.ceil(large.length / columns);
      const heights = large.map(({ aspect }) => Math.min((room + GAP_PX) / rows - GAP_PX, ((width + GAP_PX) / columns - GAP_PX) / aspect));
      return { columns, rows, height: Math.max(...heights), least: Math.min(...heights) };
    }).reduce((a, b) => (b.least > a.least ? b : a));
    style.gridTemplate = `repeat(${rows}, ${Math.floor(height)}px) ${smallCount ? `${THUMBNAIL_PX}px` : ""} / repeat(${smallCount || columns}, 1fr)`;
    for (const { figure, place } of this.panels) figure.style.gridArea = place === this.#enlarged ? "1 / 1 / 2 / -1" : "";
  }
}
