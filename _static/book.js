const MIN_SCALE = 0.72; // content that would have to shrink further scrolls instead
const OVERFLOW_TOLERANCE = 2; // pixels
const FIGURE_IMAGE = ".bd-article :is(figure, .cell_output) img";

// On a first visit the theme has no mode, and would log an error.
document.documentElement.dataset.mode ||= "auto";
// It would also choose light or dark only after typesetting, and so style every formula again.
document.documentElement.dataset.theme ||= matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";

const buildElement = (tagName, properties) => Object.assign(document.createElement(tagName), properties);

// Scale down the content of each container that it overflows, by a CSS property in the given unit.
function shrinkToFit(containerSelector, contentSelector, property, unit) {
  const widths = new WeakMap();
  const updateScales = (containers) => {
    // Each step runs on all the elements, so that the page is laid out once.
    const contents = containers.map((container) => container.querySelector(contentSelector));
    contents.forEach((content) => (content.style[property] = ""));
    const ratios = contents.map((content, index) => containers[index].clientWidth / content.offsetWidth);
    ratios.forEach((ratio, index) => {
      if (ratio < 1) contents[index].style[property] = `${Math.max(MIN_SCALE, 0.98 * ratio)}${unit}`;
    });
  };
  const observer = new ResizeObserver((entries) => {
    const resized = entries.filter(({ target, contentRect }) => widths.get(target) !== contentRect.width);
    resized.forEach(({ target, contentRect }) => widths.set(target, contentRect.width));
    requestAnimationFrame(() => updateScales(resized.map(({ target }) => target)));
  });
  document.querySelectorAll(containerSelector).forEach((container) => observer.observe(container));
}

// A phone shows no scroll bars, and a clipped formula may still look complete.
function markOverflow() {
  const updateClasses = (elements) => {
    const overflows = elements.map((element) => (getComputedStyle(element).overflowX === "auto" ? element.scrollWidth - element.clientWidth : 0));
    const offsets = elements.map((element) => element.scrollLeft);
    elements.forEach((element, index) => {
      const isOverflowing = overflows[index] > OVERFLOW_TOLERANCE;
      element.classList.toggle("overflowing", isOverflowing);
      element.classList.toggle("scrolled-to-end", isOverflowing && overflows[index] - offsets[index] <= OVERFLOW_TOLERANCE);
    });
  };
  const observer = new ResizeObserver((entries) => requestAnimationFrame(() => updateClasses(entries.map((entry) => entry.target))));
  const selector = "p, pre, .output, .pst-scrollable-table-container, div.math, div.math mjx-container";
  for (const element of document.querySelectorAll(`.bd-article :is(${selector})`)) {
    observer.observe(element);
    element.addEventListener("scroll", () => updateClasses([element]));
  }
}

// A link's target may be inside a collapsed element, and typesetting moves it.
function revealTarget() {
  const target = document.querySelector(":target");
  for (let ancestor = target; ancestor; ancestor = ancestor.parentElement) {
    if (ancestor.matches("details")) ancestor.open = true;
    if (ancestor.matches(".toggle-hidden")) ancestor.querySelector(".toggle-button").click();
  }
  target?.scrollIntoView({ behavior: "instant" });
}

// A line may break after a formula, which would put its punctuation on the next line.
function attachPunctuation() {
  for (const formula of document.querySelectorAll("span.math")) {
    const text = formula.nextSibling;
    if (!/^[,.;:)]/.test(text?.nodeValue ?? "")) continue;
    const wrapper = buildElement("span", { style: "white-space: nowrap" });
    text.splitText(1);
    formula.before(wrapper);
    wrapper.append(formula, text);
  }
}

// Give each statement and exercise a permalink, as a heading has.
function addPermalinks() {
  for (const title of document.querySelectorAll(":is(.proof, .exercise)[id] > .admonition-title")) {
    const href = `#${title.parentElement.id}`;
    title.append(buildElement("a", { className: "headerlink", href, title: "Link to this", textContent: "#" }));
  }
}

function openLightbox(image) {
  const dialog = buildElement("dialog", { className: "lightbox", ariaLabel: "Enlarged figure", tabIndex: 0 });
  dialog.append(
    buildElement("img", { src: image.src, alt: image.alt }),
    buildElement("button", { className: "btn btn-dark", textContent: "Close" }),
    buildElement("p", { textContent: "← Scroll sideways to see the rest →" }),
  );
  dialog.onclick = () => dialog.close();
  // Sphinx's own handler cancels Escape before the dialog would see it.
  dialog.addEventListener("keydown", (event) => event.key === "Escape" && dialog.close());
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  dialog.focus(); // so that the arrow keys scroll it
}

// A click on an image enlarges it too, but a button can be seen and takes the keyboard's focus.
function addEnlargeButtons() {
  const images = [...document.querySelectorAll(FIGURE_IMAGE)];
  for (const element of new Set(images.map((image) => image.closest(".mclib-slider, a") ?? image))) {
    const button = buildElement("button", { className: "enlarge-button", textContent: "Enlarge", ariaLabel: "Enlarge the figure" });
    const frames = images.filter((image) => element.contains(image));
    button.onclick = () => openLightbox(frames.find((frame) => frame.style.display !== "none"));
    element.after(button);
  }
}

// Print in the light theme, and with the imports that the visible code needs.
function preparePrint() {
  const { dataset } = document.documentElement;
  const { theme } = dataset;
  const cells = ".tag_setup, :is(.tag_aside, .tag_verdict):has(.kn)"; // .kn is an import keyword
  const collapsed = document.querySelectorAll(`:is(${cells}) > details:not([open])`);
  dataset.theme = "light";
  collapsed.forEach((details) => (details.open = true));
  addEventListener("afterprint", () => {
    dataset.theme = theme;
    collapsed.forEach((details) => (details.open = false));
  }, { once: true });
}

addEventListener("DOMContentLoaded", () => {
  attachPunctuation();
  addPermalinks();
  addEnlargeButtons();
});
addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  shrinkToFit("div.math mjx-container", "mjx-math", "fontSize", "em");
  shrinkToFit(".output:has(table.dataframe)", "table.dataframe", "zoom", "");
  markOverflow();
  // After Back or Reload, the browser restores the scroll position.
  if (performance.getEntriesByType("navigation")[0].type === "navigate") revealTarget();
});
addEventListener("hashchange", () => document.querySelector(":is(details, .toggle-hidden) :target") && revealTarget());
addEventListener("beforeprint", preparePrint);
addEventListener("click", (event) => {
  if (event.target.matches(FIGURE_IMAGE)) {
    event.preventDefault();
    openLightbox(event.target);
  }
  // Following a link in a navigation drawer closes the drawer.
  event.target.closest("dialog a[href]")?.closest("dialog").close();
});
