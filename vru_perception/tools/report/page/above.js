// The bird's-eye view. It is drawn in metres in the car's frame, with ahead upwards.

const MAX_ABOVE_LABELS = 30;
// An older scan shows too little of where the car is now.
const STALE_SCAN_S = 4;
// The view opens on this much road, and on as much behind the car as the drive has people there.
const AHEAD_M = 44, ACROSS_M = 30, BEHIND_M = [8, 34];
const SPANS_M = [8, 300];
// A finger hits this near, and a click may slip this far.
const HIT_PX = 16, SLIP_PX = 4;
const EDGE_PX = 9;

class AbovePanel {
  #view = null;
  #shown = null;
  #targets = [];

  constructor(drive, select, redraw) {
    Object.assign(this, { drive, redraw, canvas: byId("above").firstElementChild });
    const { canvas } = this;
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.#zoom(1.15 ** Math.sign(event.deltaY), event.offsetX, event.offsetY);
    }, { passive: false });
    let grip = null;
    canvas.onpointerdown = ({ pointerId, offsetX, offsetY }) => {
      canvas.setPointerCapture(pointerId);
      grip = { x: offsetX, y: offsetY, view: this.#shown, isDrag: false };
    };
    canvas.onpointermove = ({ offsetX, offsetY }) => {
      canvas.style.cursor = this.#idAt(offsetX, offsetY) === null ? "grab" : "pointer";
      if (!grip || !(grip.isDrag ||= Math.hypot(offsetX - grip.x, offsetY - grip.y) > SLIP_PX)) return;
      const { spanM, aheadM, leftM } = grip.view, pixelM = spanM / canvas.clientHeight;
      this.#move({ spanM, aheadM: aheadM + (offsetY - grip.y) * pixelM, leftM: leftM + (offsetX - grip.x) * pixelM });
    };
    canvas.onpointerup = ({ offsetX, offsetY }) => grip && !grip.isDrag && select(this.#idAt(offsetX, offsetY));
    canvas.onlostpointercapture = () => (grip = null);
    byId("above-in").onclick = () => this.#zoom(1 / 1.5);
    byId("above-out").onclick = () => this.#zoom(1.5);
    byId("above-reset").onclick = () => this.#move(null);
  }

  #move(view) {
    this.#view = view;
    this.#shown = view ?? this.#shown;
    byId("above-reset").disabled = !view;
    this.redraw();
  }

  /** The ground under the given pixel stays there. */
  #zoom(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const { clientWidth: width, clientHeight: height } = this.canvas, before = this.#shown;
    const spanM = clamp(before.spanM * factor, ...SPANS_M), changeM = (spanM - before.spanM) / height;
    this.#move({ spanM, aheadM: before.aheadM + (y - height / 2) * changeM, leftM: before.leftM + (x - width / 2) * changeM });
  }

  #idAt(x, y) {
    const away = (target) => Math.hypot(target.x - x, target.y - y);
    return this.#targets.filter((target) => away(target) < HIT_PX).sort((a, b) => away(a) - away(b))[0]?.id ?? null;
  }

  /** The height of the view, and the place at its middle. */
  #defaultView(speed, aspect) {
    const [aheadM, behindM] = speed < -0.3 ? [16, 36] : [AHEAD_M, clamp(this.drive.behindM + 3, ...BEHIND_M)];
    return { spanM: Math.max(aheadM + behindM, ACROSS_M / aspect), aheadM: (aheadM - behindM) / 2, leftM: 0 };
  }

  /** `trouble` names what is out, if anything. */
  draw(scene, scan, state, trouble, selected) {
    const [pen, width, height] = fresh(this.canvas);
    const { spanM, aheadM, leftM } = (this.#shown = this.#view ?? this.#defaultView(scene.speed, width / height));
    const scale = height / spanM, users = state === "no output" ? [] : scene.users;
    const [originX, originY] = [width / 2 + leftM * scale, height / 2 + aheadM * scale];
    const [front, rear, across] = this.drive.car, isBlind = state === "blind" || state === "no output";
    const street = state === "no output" ? null : scene.street;
    this.pixelM = 1 / scale;
    if (trouble && !isBlind) hatch(pen, 0, 0, width, height, 0.1, this.drive.colours.caution, this.drive.colours.caution);
    pen.save();
    pen.transform(0, -scale, -scale, 0, originX, originY);
    if (state !== "no output") this.#drawCover(pen, scene.cover);
    if (street) this.#drawStreet(pen, street);
    if (scan && scan.ageS < STALE_SCAN_S) this.#drawScan(pen, scan, scene.pose);
    const rings = [1, 2, 3, 4, 5, 6].map((n) => n * (spanM > 110 ? 25 : spanM > 25 ? 10 : 2));
    for (const gap of rings) {
      pen.beginPath();
      pen.roundRect(-rear - gap, -across / 2 - gap, front + rear + 2 * gap, across + 2 * gap, gap);
      stroke(pen, "#ffffff", this.pixelM, 0.1);
    }
    this.#drawCar(pen, scene);
    if (street?.limitAt) this.#drawLimit(pen, street.limitAt);
    if (users.length) for (const path of scene.paths) this.#drawPath(pen, users[path[0]], path);
    for (const user of users.toReversed()) this.#drawUser(pen, user);
    pen.restore();
    pen.fillStyle = DIM;
    for (const gap of rings) {
      for (const alongM of [front + gap, -rear - gap]) {
        const y = originY - alongM * scale;
        if (y > 34 && y < height - 30) pen.fillText(`${gap} m`, 6, y);
      }
    }
    this.#targets = users.map(({ id, at, colour }) => (
      { id, colour, isSelected: id === selected, x: originX - at[1] * scale, y: originY - at[0] * scale }));
    this.#drawMarks(pen, width, height);
    if (isBlind) notice(pen, width, height, state.toUpperCase(), "The road is not known to be clear");
    byId("trouble").textContent = isBlind ? "" : trouble;
    byId("speed").textContent = scene.speed === null || state === "no output" ? "" : ` · car ${figure(scene.speed, "m/s")}`;
  }

  /** Ids, the selection, and an arrowhead at the edge for each person out of view. */
  #drawMarks(pen, width, height) {
    const labels = [];
    for (const target of this.#targets) {
      const [x, y] = [clamp(target.x, EDGE_PX, width - EDGE_PX), clamp(target.y, EDGE_PX, height - EDGE_PX)];
      const isOut = x !== target.x || y !== target.y, { id, colour, isSelected } = target;
      if (isOut) {
        pen.save();
        pen.translate(x, y);
        pen.rotate(Math.atan2(target.y - y, target.x - x));
        trace(pen, [7, 0, -3, 5, -3, -5]);
        fill(pen, colour);
        pen.restore();
      }
      if (isSelected) {
        this.#ellipse(pen, x, y, HIT_PX, HIT_PX, 0);
        stroke(pen, SELECTED, 2.5);
      }
      Object.assign(target, { x, y });
      if (isSelected || !isOut) labels.push({ text: `${id}`, x: x + 10, y: Math.min(y + 20, height), colour, isSelected });
    }
    drawLabels(pen, selectedFirst(labels).slice(0, MAX_ABOVE_LABELS), width);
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

  /** The pavement is tinted and the road outlined, so that the coverage shows through both. */
  #drawStreet(pen, { road, pavement }) {
    const shape = (outlines) => {
      pen.beginPath();
      for (const flat of outlines) {
        pen.moveTo(flat[0] / 10, flat[1] / 10);
        for (let i = 2; i < flat.length; i += 2) pen.lineTo(flat[i] / 10, flat[i + 1] / 10);
        pen.closePath();
      }
    };
    shape(pavement);
    Object.assign(pen, { fillStyle: "#b08cf04d" }).fill("evenodd");
    shape(road);
    stroke(pen, DIM, this.pixelM, 0.7);
  }

  #drawLimit(pen, [x, y]) {
    const size = 9 * this.pixelM;
    trace(pen, [x + size, y, x, y + size, x - size, y, x, y - size]);
    pen.closePath();
    stroke(pen, "#e7eaf0", 1.5 * this.pixelM);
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
