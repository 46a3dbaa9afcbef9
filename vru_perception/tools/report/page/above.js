// The bird's-eye view. It is drawn in metres in the car's frame, with ahead upwards.

const MAX_ABOVE_LABELS = 30;
// An older scan shows too little of where the car is now.
const STALE_SCAN_S = 4;

class AbovePanel {
  spanM = 52;

  constructor(drive, redraw) {
    this.drive = drive;
    this.canvas = byId("above").firstElementChild;
    this.canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.spanM = clamp(this.spanM * (event.deltaY > 0 ? 1.15 : 1 / 1.15), 12, 240);
      redraw();
    }, { passive: false });
  }

  draw(scene, scan, state) {
    const [pen, width, height] = fresh(this.canvas);
    const scale = height / this.spanM;
    const [originX, originY] = [width / 2, height * (scene.speed < -0.3 ? 0.3 : 0.84)];
    this.pixelM = 1 / scale;
    pen.save();
    pen.transform(0, -scale, -scale, 0, originX, originY);
    if (state !== "no output") this.#drawCover(pen, scene.cover);
    if (scan && scan.ageS < STALE_SCAN_S) this.#drawScan(pen, scan, scene.pose);
    const rings = [1, 2, 3, 4, 5, 6].map((n) => n * (this.spanM > 90 ? 25 : 10));
    for (const radius of rings) {
      this.#ellipse(pen, 0, 0, radius, radius, 0);
      stroke(pen, "#ffffff", this.pixelM, 0.1);
    }
    this.#drawCar(pen, scene);
    if (state !== "no output") {
      for (const path of scene.paths) this.#drawPath(pen, scene.users[path[0]], path);
      for (const user of scene.users.toReversed()) this.#drawUser(pen, user);
    }
    pen.restore();
    pen.fillStyle = DIM;
    for (const radius of rings) pen.fillText(`${radius} m`, 6, originY - radius * scale);
    if (scene.speed !== null) pen.fillText(`${(3.6 * scene.speed).toFixed(0)} km/h`, 6, height - 12);
    const labels = (state === "no output" ? [] : scene.users).map(({ id, at, colour }) => (
      { text: `${id}`, x: originX - at[1] * scale + 10, y: originY - at[0] * scale + 20, colour }));
    drawLabels(pen, labels.filter(({ x }) => x > 0 && x < width).slice(0, MAX_ABOVE_LABELS), width);
    if (state === "blind" || state === "no output") {
      notice(pen, width, height, state.toUpperCase(), "The road is not known to be clear");
    }
  }

  #ellipse(pen, x, y, long, short, yaw) {
    pen.beginPath();
    pen.ellipse(x, y, long, short, yaw, 0, 2 * Math.PI);
  }

  #fan(pen, radius, centre, halfWidth) {
    trace(pen, [0, 0]);
    pen.arc(0, 0, radius, centre - halfWidth, centre + halfWidth);
  }

  /** The ground is blue where a child would be seen, and amber where something hides one. */
  #drawCover(pen, cover) {
    if (!cover) return;
    const [near, seen, able] = cover;
    this.#rings(pen, near, seen);
    fill(pen, "#9db8ff", 0.13);
    this.#rings(pen, seen, able);
    fill(pen, this.drive.colours.caution, 0.06);
  }

  /** Each text has a letter for each bearing, which names the edge of a ring. */
  #rings(pen, from, to) {
    const step = (2 * Math.PI) / from.length, edgeM = (text, at) => this.drive.ringsM[text.charCodeAt(at) - 48];
    pen.beginPath();
    for (let at = 0; at < from.length; at++) {
      if (from[at] >= to[at]) continue;
      const [first, last] = [(at - 0.5) * step, (at + 0.5) * step];
      pen.moveTo(edgeM(to, at) * Math.cos(first), edgeM(to, at) * Math.sin(first));
      pen.arc(0, 0, edgeM(to, at), first, last);
      pen.arc(0, 0, edgeM(from, at), last, first, true);
    }
  }

  /** The scan may be from an earlier set, so it is moved by what the car has driven since. */
  #drawScan(pen, { image, overlay: { reach, pose: then }, ageS }, now) {
    if (!(then && now) && ageS > 0) return;
    pen.save();
    if (then && now) {
      pen.rotate(-now[2]);
      pen.translate(then[0] - now[0], then[1] - now[1]);
      pen.rotate(then[2]);
    }
    Object.assign(pen, { globalCompositeOperation: "lighter", globalAlpha: 0.42 });
    pen.drawImage(image, -reach, -reach, 2 * reach, 2 * reach);
    pen.restore();
  }

  #drawCar(pen, scene) {
    trace(pen, scene.corridor, 0.1);
    pen.closePath();
    fill(pen, scene.corridorColour, 0.13);
    stroke(pen, scene.corridorColour, 1.5 * this.pixelM);
    const [front, rear, width] = this.drive.car;
    pen.beginPath();
    pen.roundRect(-rear, -width / 2, front + rear, width, [0.3, 0.7, 0.7, 0.3]);
    fill(pen, "#d5dae3");
    pen.beginPath();
    pen.roundRect(-rear + 0.15 * (front + rear), -0.38 * width, 0.52 * (front + rear), 0.76 * width, 0.3);
    fill(pen, "#5c6675");
  }

  #drawPath(pen, user, [, percent, ...numbers]) {
    const weight = percent / 100;
    pen.save();
    pen.translate(...user.at);
    for (const [point, first] of [[2, 8], [6, 11]]) {
      const [x, y] = numbers.slice(point, point + 2);
      const [long, short, degrees] = numbers.slice(first, first + 3);
      this.#ellipse(pen, x / 10, y / 10, long / 10, short / 10, degrees * Math.PI / 180);
      fill(pen, user.colour, 0.16 * weight);
      stroke(pen, user.colour, this.pixelM, 0.4 * weight);
    }
    trace(pen, [0, 0, ...numbers.slice(0, 8)], 0.1);
    stroke(pen, user.colour, 2.2 * this.pixelM, weight ** this.drive.pathFadePower);
    pen.restore();
  }

  #drawUser(pen, user) {
    // Symbols keep their size on screen when the view is zoomed out.
    const unit = Math.max(0.35, 5 * this.pixelM);
    const { facing, gaze } = this.drive.colours;
    pen.save();
    pen.translate(...user.at);
    if (!user.ellipse.includes(null)) {
      this.#ellipse(pen, 0, 0, ...user.ellipse);
      fill(pen, user.colour, 0.25);
    }
    if (user.facing !== null) {
      this.#fan(pen, 4 * unit, user.facing, Math.min(user.facingStd ?? 0, Math.PI));
      fill(pen, facing, 0.18);
      this.#arrow(pen, user.facing, 4 * unit, facing);
    }
    if (user.gaze !== null) this.#arrow(pen, user.gaze, 3 * unit, gaze);
    if (user.warning) {
      this.#ellipse(pen, 0, 0, 2.4 * unit, 2.4 * unit, 0);
      stroke(pen, user.colour, 2 * this.pixelM);
    }
    pen.rotate(user.yaw);
    pen.beginPath();
    if (user.kind === "cyclist") pen.roundRect(-2.4 * unit, -0.7 * unit, 4.8 * unit, 1.4 * unit, 0.3 * unit);
    else pen.arc(0, 0, unit, 0, 2 * Math.PI);
    fill(pen, user.seenBy.length ? user.colour : "#1a1e25");
    stroke(pen, user.colour, 1.5 * this.pixelM);
    pen.restore();
  }

  #arrow(pen, yaw, length, colour) {
    pen.save();
    pen.rotate(yaw);
    trace(pen, [0, 0, 1, 0, 0.75, 0.17, 1, 0, 0.75, -0.17], length);
    stroke(pen, colour, 1.4 * this.pixelM);
    pen.restore();
  }
}
