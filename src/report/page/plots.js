// The two kinds of chart over steps: a metric's lines, and a run's frame-time bars.

/** A moving average that does not lean towards zero at the start, and begins anew at a restart. */
function smooth(series, weight) {
  let sum = 0;
  let total = 0;
  return (series.mean ?? series.y).map((value, i) => {
    if (series.x[i] < series.x[i - 1]) sum = total = 0;
    if (!Number.isFinite(value)) return value;
    sum = sum * weight + value;
    total = total * weight + 1;
    return sum / total;
  });
}

class LineChart extends Chart {
  /** `settings` holds the toolbar's `smoothing` and `logarithmic`. */
  constructor(timeline, metric, settings) {
    super(timeline);
    this.metric = metric;
    this.settings = settings;
    this.rows = metric.series.map((series) => {
      const [value, step] = [element("span.value"), element("span.note")];
      const name = element("span.name", series.run.name);
      return { series, value, step, node: element("div", dot(series.run.color), name, value, step) };
    });
    this.legend = element("div.legend", this.rows.map((row) => row.node));
    this.readOut(null);
  }

  get shown() {
    return this.metric.series.filter((series) => series.run.shown);
  }

  drawable(value) {
    return Number.isFinite(value) && (!this.logarithmic || value > 0);
  }

  yRange() {
    this.logarithmic = this.settings.logarithmic &&
      this.shown.some((series) => series.y.some((value) => value > 0));
    const [first, last] = this.timeline.range;
    let [low, high] = [Infinity, -Infinity];
    const include = (value) => {
      if (this.drawable(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
    };
    for (const { x, y } of this.shown) {
      let inside = 0;
      for (let i = 0; i < x.length; i++) {
        if (x[i] < first || x[i] > last) continue;
        include(y[i]);
        inside++;
      }
      // Between two points, the line that joins them is still in view.
      if (inside < 2) for (const end of [first, last]) {
        const i = nearest(x, end);
        for (const near of [i - 1, i, i + 1]) include(y[near]);
      }
    }
    if (low > high) return [0, 1];
    if (this.logarithmic) [low, high] = [Math.log10(low), Math.log10(high)];
    const room = high * 0.05 - low * 0.05 || Math.abs(high) * 0.1 || 1;
    return [low - room, high + room];
  }

  drawData(context) {
    context.lineJoin = "round";
    const { smoothing } = this.settings;
    const hasTrend = (series) => series.mean || (smoothing > 0 && series.x.length > 2);
    // Raw values are faded afterwards: where a faint line crosses itself, it would add up to solid.
    const faded = this.shown.filter(hasTrend);
    for (const series of faded) this.drawLine(context, series, series.y, 1);
    context.globalAlpha = faded.length > 0 ? 0.55 : 0;
    context.fillStyle = themeColor("card");
    context.fillRect(this.left, 0, this.right, this.bottom + 1);
    context.globalAlpha = 1;
    for (const series of this.shown) {
      this.drawLine(context, series, hasTrend(series) ? smooth(series, smoothing) : series.y, 1.5);
      this.drawNonFinite(context, series);
    }
  }

  drawLine(context, { x, run }, values, width) {
    const [first, last] = this.timeline.range;
    const joins = (i) => this.drawable(values[i - 1]) && this.drawable(values[i]) && x[i] >= x[i - 1];
    const [line, dots] = [new Path2D(), new Path2D()];
    let drawing = false;
    for (let i = 0; i < x.length; i++) {
      const inView = Math.max(x[i], x[i + 1] ?? x[i]) >= first && Math.min(x[i], x[i - 1] ?? x[i]) <= last;
      if (!inView || !this.drawable(values[i])) {
        drawing = false;
        continue;
      }
      const [left, top] = [this.toPixel(x[i]), this.toHeight(values[i])];
      if (drawing && joins(i)) line.lineTo(left, top);
      else line.moveTo(left, top);
      drawing = true;
      if (x.length <= 30 || (!joins(i) && !joins(i + 1))) {
        dots.moveTo(left, top);
        dots.arc(left, top, 2.2, 0, 2 * Math.PI);
      }
    }
    context.strokeStyle = context.fillStyle = run.color;
    context.lineWidth = width;
    context.stroke(line);
    context.fill(dots);
  }

  drawNonFinite(context, { x, y }) {
    context.fillStyle = themeColor("bad");
    context.textAlign = "center";
    const pixels = new Set(x.filter((_, i) => !Number.isFinite(y[i])).map((step) => Math.round(this.toPixel(step))));
    for (const pixel of pixels) context.fillText("▼", pixel, this.top);
  }

  /** Near the pointer, the point that stands out most, so that a spike one step wide can be hit. */
  pick(pixel) {
    let [best, most] = [super.pick(pixel), 6];
    for (const { x, y, mean } of this.shown) {
      for (let i = 0; i < x.length; i++) {
        if (Math.abs(this.toPixel(x[i]) - pixel) > 2) continue;
        const usual = mean?.[i] ?? y[i - 1];
        const offset = Number.isFinite(y[i]) ? Math.abs(this.toHeight(y[i]) - this.toHeight(usual)) : Infinity;
        if (offset > most) [best, most] = [x[i], offset];
      }
    }
    return best;
  }

  readOut(step) {
    for (const row of this.rows) {
      const { x, y, run } = row.series;
      const i = step === null ? x.length - 1 : nearest(x, step);
      row.node.hidden = !run.shown;
      row.value.textContent = formatNumber(y[i]);
      row.step.textContent = this.timeline.label(x[i], "step");
    }
  }
}

class BarChart extends Chart {
  static SLOW = 1.3;
  static VERY_SLOW = 2;

  constructor(timeline, series, unit) {
    super(timeline);
    this.series = series;
    this.unit = unit;
    const usual = (series.mean ?? series.y).filter(Number.isFinite).sort((a, b) => a - b);
    this.usual = usual[usual.length >> 1] ?? 0;
    this.note = element("span.note");
  }

  yRange() {
    const [first, last] = this.timeline.range;
    const { x, y } = this.series;
    const inView = (i) => x[i] >= first && x[i] <= last && Number.isFinite(y[i]);
    const most = y.reduce((most, value, i) => (inView(i) ? Math.max(most, value) : most), 0);
    return [0, most * 1.05 || 1];
  }

  drawData(context) {
    const { x, y, stride } = this.series;
    const named = this.timeline.name !== undefined;
    const spacing = named ? Math.abs(x.at(-1) - x[0]) / Math.max(this.series.count - 1, 1) : 1;
    const pitch = this.toPixel(spacing) - this.toPixel(0);
    const colors = ["good", "slow", "bad"].map(themeColor);
    const level = (value) =>
      (value > this.usual * BarChart.SLOW) + (value > this.usual * BarChart.VERY_SLOW);
    // The slow ones go on top, where many bars share a pixel.
    colors.forEach((color, wanted) => {
      context.fillStyle = color;
      const width = Math.max(pitch > 4 ? pitch * 0.8 : pitch, wanted ? 2 : 1);
      for (let i = 0; i < x.length; i++) {
        if (level(y[i]) !== wanted) continue;
        const top = this.toHeight(y[i]);
        context.fillRect(this.toPixel(x[i]) - width / 2, top, width, this.bottom - top);
      }
    });
    // On a recorded axis, nothing says where a stretch begins.
    if (stride === 1 || named) return;
    // The frames that were thinned out stand as their stretch's mean.
    context.globalCompositeOperation = "destination-over";
    context.fillStyle = colors[0];
    context.globalAlpha = 0.35;
    for (let i = 0; i < x.length; i++) {
      const first = x[i] - (x[i] % stride);
      if (x[i - 1] >= first) continue;
      const top = this.toHeight(this.series.mean[i]);
      const frames = Math.min(stride, this.series.count - first);
      context.fillRect(this.toPixel(first - 0.5), top, pitch * frames, this.bottom - top);
    }
  }

  /** The tallest bar near the pointer. */
  pick(pixel) {
    const { x, y } = this.series;
    let best = nearest(x, this.toStep(pixel));
    for (let i = 0; i < x.length; i++) {
      if (Math.abs(this.toPixel(x[i]) - pixel) <= 3 && y[i] > y[best]) best = i;
    }
    return x[best];
  }

  readOut(step) {
    const { x, y } = this.series;
    const i = nearest(x, step);
    const frame = step === null ? "" : `${this.timeline.label(x[i], "frame")}: ${formatNumber(y[i], 4)} ${this.unit} · `;
    this.note.textContent = `${frame}typical ${formatNumber(this.usual, 3)} ${this.unit}`;
  }
}
