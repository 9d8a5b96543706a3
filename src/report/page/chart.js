// The step axis that all charts share, and what every chart over it does: axes, cursor and zoom.

class Timeline {
  /** `name` is that of the recorded column that the axis shows, if it shows one. */
  constructor(name) {
    this.name = name;
    /** The smallest distance that the axis tells apart: a power of ten. */
    this.grain = 1;
    this.charts = [];
    this.whole = [0, 1];
    this.zoomed = null;
    this.cursor = null;
    this.pinned = null;
    this.onZoom = () => {};
    this.onPick = () => {};
  }

  get range() {
    return this.zoomed ?? this.whole;
  }

  /** A place on the axis in words; `usual` is what the axis counts unless it has a name. */
  label(step, usual) {
    return `${this.name ?? usual} ${this.format(step)}`;
  }

  format(step) {
    const digits = clamp(-Math.round(Math.log10(this.grain)), 0, 20);
    return (this.snap(step) + 0).toLocaleString("en-US", { maximumFractionDigits: digits });
  }

  snap(step) {
    return Math.round(step / this.grain) * this.grain;
  }

  /** Null, or a range that covers everything, zooms out. */
  zoom(range) {
    const [first, last] = this.whole;
    this.zoomed = null;
    if (range && range[1] - range[0] < last - first) {
      const span = Math.min(Math.max(range[1] - range[0], 4 * this.grain), last - first);
      const low = clamp(range[0], first, last - span);
      this.zoomed = [low, low + span];
    }
    this.onZoom();
    this.redraw();
  }

  redraw() {
    for (const chart of this.charts) chart.invalidate();
  }

  /** Moves the cursor or the pin. */
  mark(change) {
    Object.assign(this, change);
    for (const chart of this.charts) if (chart.visible) chart.drawMarks();
  }
}

/** Subclasses give yRange(), drawData(), readOut() and, if a click should snap, pick(). */
class Chart {
  static MARGIN = { left: 52, right: 10, top: 6, bottom: 20 };

  constructor(timeline) {
    this.timeline = timeline;
    this.logarithmic = false;
    this.canvas = element("canvas");
    [this.cursor, this.pin, this.brush] = ["cursor", "pin", "brush"].map((name) =>
      withProperties(element(`div.${name}`), { hidden: true }));
    this.node = element("div.chart", this.canvas, this.pin, this.cursor, this.brush);
    timeline.charts.push(this);
    this.listen();

    // Only charts near the window are drawn, so that a thousand metrics cost no more than ten.
    new IntersectionObserver((entries) => {
      this.visible = entries.at(-1).isIntersecting;
      if (this.visible) this.invalidate();
      else this.canvas.width = 0;
    }, { rootMargin: "400px" }).observe(this.node);
    new ResizeObserver(() => this.invalidate()).observe(this.node);
  }

  invalidate() {
    if (!this.visible || this.pending) return;
    this.pending = requestAnimationFrame(() => {
      this.pending = 0;
      this.draw();
    });
  }

  toPixel(step) {
    const [low, high] = this.timeline.range;
    return this.left + ((step - low) / (high - low)) * (this.right - this.left);
  }

  toStep(pixel) {
    const [low, high] = this.timeline.range;
    return low + clamp((pixel - this.left) / (this.right - this.left), 0, 1) * (high - low);
  }

  toHeight(value) {
    const scaled = this.logarithmic ? Math.log10(value) : value;
    return this.bottom - ((scaled - this.low) / (this.high - this.low)) * (this.bottom - this.top);
  }

  draw() {
    const context = freshContext(this.canvas);
    this.left = Chart.MARGIN.left;
    this.top = Chart.MARGIN.top;
    this.right = this.node.clientWidth - Chart.MARGIN.right;
    this.bottom = this.node.clientHeight - Chart.MARGIN.bottom;
    if (this.right <= this.left) return;
    [this.low, this.high] = this.yRange();
    this.drawAxes(context);
    context.beginPath();
    context.rect(this.left, 0, this.right - this.left, this.bottom + 1);
    context.clip();
    this.drawData(context);
    this.drawMarks();
  }

  valueTicks() {
    const count = (this.bottom - this.top) / 26;
    if (!this.logarithmic) return ticks(this.low, this.high, count);
    if (this.high - this.low < 2) return ticks(10 ** this.low, 10 ** this.high, count - 1);
    return ticks(this.low, this.high, count, 1).map((power) => 10 ** power);
  }

  drawAxes(context) {
    const [line, faint] = [themeColor("line"), themeColor("faint")];
    context.textAlign = "right";
    for (const value of this.valueTicks()) {
      const y = Math.round(this.toHeight(value));
      context.fillStyle = line;
      context.fillRect(this.left, y, this.right - this.left, 1);
      context.fillStyle = faint;
      context.fillText(formatTick(value), this.left - 6, y, this.left - 6);
    }
    context.textAlign = "center";
    context.fillStyle = faint;
    for (const step of ticks(...this.timeline.range, (this.right - this.left) / 64, this.timeline.grain)) {
      const label = formatTick(step);
      const limit = this.node.clientWidth - context.measureText(label).width / 2;
      context.fillText(label, Math.min(this.toPixel(step), limit), this.bottom + 12);
    }
  }

  drawMarks() {
    const { cursor, pinned, range } = this.timeline;
    for (const [node, step] of [[this.cursor, cursor], [this.pin, pinned]]) {
      node.hidden = step === null || step < range[0] || step > range[1];
      node.style.left = `${this.toPixel(step)}px`;
    }
    this.readOut(cursor ?? pinned);
  }

  /** The step that a click at this pixel means. */
  pick(pixel) {
    return this.timeline.snap(this.toStep(pixel));
  }

  listen() {
    const { node, timeline, brush } = this;
    const pixelOf = (event) =>
      clamp(event.clientX - node.getBoundingClientRect().left, this.left, this.right);
    let anchor = null;
    const release = () => {
      anchor = null;
      brush.hidden = true;
    };

    node.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      anchor = pixelOf(event);
      node.setPointerCapture(event.pointerId);
    });
    node.addEventListener("pointermove", (event) => {
      const pixel = pixelOf(event);
      timeline.mark({ cursor: this.pick(pixel) });
      if (anchor === null) return;
      brush.hidden = false;
      brush.style.left = `${Math.min(anchor, pixel)}px`;
      brush.style.width = `${Math.abs(pixel - anchor)}px`;
    });
    node.addEventListener("pointerup", (event) => {
      if (anchor === null) return;
      const ends = [anchor, pixelOf(event)].sort((a, b) => a - b);
      release();
      if (ends[1] - ends[0] > 4) timeline.zoom(ends.map((pixel) => this.toStep(pixel)));
      else timeline.onPick(this.pick(ends[0]), this);
    });
    node.addEventListener("pointercancel", release);
    node.addEventListener("pointerleave", () => timeline.mark({ cursor: null }));
    node.addEventListener("dblclick", () => timeline.zoom(null));
    node.addEventListener("wheel", (event) => {
      const [low, high] = timeline.range;
      if (event.ctrlKey || event.metaKey) {
        const centre = this.toStep(pixelOf(event));
        const factor = Math.exp(clamp(event.deltaY, -50, 50) / 150);
        timeline.zoom([low, high].map((end) => centre + (end - centre) * factor));
      } else if (timeline.zoomed && (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY))) {
        const shift = ((event.deltaX || event.deltaY) / (this.right - this.left)) * (high - low);
        timeline.zoom([low + shift, high + shift]);
      } else {
        return;
      }
      event.preventDefault();
    }, { passive: false });
  }
}

/** The index of the step nearest to `step`. Steps may go back, as after a restart; the last wins. */
function nearest(steps, step) {
  let best = 0;
  for (let i = 1; i < steps.length; i++) {
    if (Math.abs(steps[i] - step) <= Math.abs(steps[best] - step)) best = i;
  }
  return best;
}
