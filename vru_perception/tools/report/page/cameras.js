// A camera's picture, with the boxes and paths of the set that it was taken in.

const MAX_CAMERA_LABELS = 12;
// A picture this much older than the moment shown says so.
const STALE_PICTURE_S = 0.25;

class CameraPanel {
  constructor(name) {
    this.name = name;
    this.canvas = element("canvas", [], { role: "img", ariaLabel: `The picture from ${name}` });
    this.caption = element("figcaption");
    byId("cameras").append(element("figure", [this.canvas, this.caption]));
  }

  draw(snapshot, status, withOverlay) {
    const [pen, width, height] = fresh(this.canvas);
    this.caption.textContent = this.name;
    // A covered camera's own picture tells why; any other would be from before the fault.
    if (snapshot && (status === "ok" || snapshot.ageS === 0)) {
      const isStale = snapshot.ageS > STALE_PICTURE_S;
      if (isStale) this.caption.append(` · picture and boxes from ${snapshot.ageS.toFixed(1)} s earlier`);
      pen.save();
      this.#drawPicture(pen, width, height, snapshot, withOverlay);
      pen.restore();
    } else if (status === "ok") {
      this.caption.append(" · no picture yet");
    }
    if (status !== "ok") notice(pen, width, height, "OUT", `${this.name}: ${status}`);
  }

  #drawPicture(pen, width, height, { image, overlay }, withOverlay) {
    const scale = Math.min(width / overlay.size[0], height / overlay.size[1]);
    const [across, down] = overlay.size.map((side) => side * scale);
    pen.translate((width - across) / 2, (height - down) / 2);
    pen.rect(0, 0, across, down);
    pen.clip();
    pen.drawImage(image, 0, 0, across, down);
    if (!withOverlay) return;
    for (const [colour, opacity, lineWidth, points] of overlay.lines) {
      trace(pen, points, scale);
      stroke(pen, colour, lineWidth + 0.3, opacity);
    }
    const labels = overlay.boxes.map(([colour, text, corners]) => {
      const [left, top, right, bottom] = corners.map((each) => each * scale);
      pen.beginPath();
      pen.roundRect(left, top, right - left, bottom - top, 3);
      stroke(pen, colour, 2);
      return { text, x: left - 1, y: top - 1, colour };
    });
    drawLabels(pen, labels.slice(0, MAX_CAMERA_LABELS), across);
  }
}
