// The flame chart of one frame: a band for each thread, and a row for each depth.

class FlameChart {
  static ROW = 20;
  static THREAD_HEAD = 18;

  constructor(timeline) {
    this.timeline = timeline;
    this.title = element("h3", "Flame chart");
    this.subject = element("span.unit");
    this.note = element("span.note");
    this.canvas = element("canvas");
    this.area = element("div.flame-chart", this.canvas);
    this.node = element("div.card.flame", element("div.card-head", this.title, this.subject, this.note),
      element("div.flame-scroll", this.area));
    this.boxes = [];

    addTooltip(this.area, (event) => this.describe(this.scopeAt(event)));
    this.area.addEventListener("click", (event) => {
      const scope = this.scopeAt(event);
      const again = scope === this.focus;
      this.focus = again ? undefined : scope;
      this.draw();
    });
    new ResizeObserver(() => this.draw()).observe(this.area);
  }

  /** Shows the frame at `step`, or else the nearest that the run has; gives the one shown. */
  show(run, step) {
    const { texts, frames } = run.flames;
    const frame = frames[nearest(frames.map((frame) => frame.x), step)];
    this.scopes = frame.scopes.map(([name, thread, depth, start, duration, detail]) =>
      ({ name: texts[name], thread, depth, start, duration, detail: texts[detail] }));
    this.length = this.scopes.reduce((end, scope) => Math.max(end, scope.start + scope.duration), 1);
    this.focus = undefined;

    const depths = new Map();
    for (const { thread, depth } of this.scopes) depths.set(thread, Math.max(depths.get(thread) ?? 0, depth));
    let top = 0;
    this.bands = new Map([...depths].sort((a, b) => a[0] - b[0]).map(([thread, depth]) => {
      const band = { top, name: run.flames.threads[thread] || `thread ${thread}` };
      top += FlameChart.THREAD_HEAD + (depth + 1) * FlameChart.ROW;
      return [thread, band];
    }));
    // Browsers refuse taller canvases.
    this.area.style.height = `${Math.min(top, 8000) + FlameChart.THREAD_HEAD}px`;

    this.title.textContent = this.timeline.label(frame.x, "Frame");
    this.subject.textContent = `${run.name} · ${formatDuration(this.length)} · ${plural(this.scopes.length, "scope")}`;
    this.note.textContent = frame.x === step
      ? "click a scope to zoom, ← → to step"
      : `the report has no flame data for ${this.timeline.label(step, "frame")}; this is the nearest`;
    this.draw();
    return frame.x;
  }

  static color(name) {
    let hash = 0;
    for (const character of name) hash = (hash * 31 + character.codePointAt(0)) % 9973;
    return `hsl(${(hash * 137.508) % 360} 62% 76%)`;
  }

  draw() {
    if (!this.scopes) return;
    const context = freshContext(this.canvas);
    const { clientWidth: width, clientHeight: height } = this.area;
    const from = this.focus?.start ?? 0;
    const span = Math.max(this.focus?.duration ?? this.length, 1);
    const toPixel = (time) => ((time - from) / span) * width;

    for (const time of ticks(from, from + span, width / 130, 1)) {
      context.fillStyle = themeColor("line");
      context.fillRect(Math.round(toPixel(time)), 0, 1, height);
      context.fillStyle = themeColor("faint");
      context.fillText(`${formatNumber(time / 1e6, 8)} ms`, toPixel(time) + 4, height - 7);
    }
    context.fillStyle = themeColor("faint");
    for (const { top, name } of this.bands.values()) context.fillText(name, 4, top + 9);

    this.boxes = [];
    for (const scope of this.scopes) {
      const left = Math.max(toPixel(scope.start), 0);
      const right = Math.min(toPixel(scope.start + scope.duration), width);
      if (right < left) continue;
      const top = this.bands.get(scope.thread).top + FlameChart.THREAD_HEAD + scope.depth * FlameChart.ROW;
      const size = Math.max(right - left - 1, 1);
      this.boxes.push({ scope, left, right: left + size + 1, top });
      context.fillStyle = FlameChart.color(scope.name);
      context.beginPath();
      context.roundRect(left, top, size, FlameChart.ROW - 1, 3);
      context.fill();
      if (size < 24) continue;
      context.save();
      context.clip();
      context.fillStyle = "#1b2030";
      const timed = `${scope.name}  ${formatDuration(scope.duration)}`;
      context.fillText(context.measureText(timed).width < size - 8 ? timed : scope.name, left + 5, top + FlameChart.ROW / 2);
      context.restore();
    }
  }

  scopeAt({ offsetX: x, offsetY: y }) {
    return this.boxes.find((box) =>
      x >= box.left && x < box.right && y >= box.top && y < box.top + FlameChart.ROW)?.scope;
  }

  describe(scope) {
    if (!scope) return null;
    const time = `${formatDuration(scope.duration)}, ${formatShare(scope.duration, this.length)} of the frame`;
    return [scope.name, time, scope.detail].filter(Boolean).join("\n");
  }
}
