// The PDF's styles. The numbers come from the tools, so they are those of the site.

#let link-color = rgb("#14588c")
#let muted = luma(90)
#let green = rgb("#0e7d5f")
#let rule = 0.5pt + luma(120)
#let figure-scale = 0.76 // brings the figures' 11-point labels down to a caption's size
#let max-figure-height = 17cm
#let max-unbroken-lines = 10 // of code or output

// References

#let anchor(name) = [#metadata(none)#label(name)]

// Links to the anchors that a document has. Any other reference stays text.
#let make-link-functions(names) = {
  let defined = names.map(name => (name, true)).to-dict()
  let internal-link(name, content) = if name in defined { link(label(name), content) } else { content }
  let page-reference(name, content) = if name in defined {
    let page = context counter(page).at(label(name)).first()
    block(above: 0.7em, width: 100%, align(right, text(0.85em, internal-link(name)[#content, page~#page])))
  }
  (internal-link, page-reference)
}

// Mathematics

#let bars = math.class("normal", sym.bar.v.double)
#let bar1 = math.class("normal", sym.bar.v)
#let comma1 = math.class("normal", sym.comma)
#let blank = math.class("normal", box())
#let tfrac(above, below) = math.inline(math.frac(above, below))
#let big(percent, fence) = math.stretch(fence, size: percent * 1%)

// Shrinks what is wider than max-width.
#let shrink-to-fit(body, max-width) = {
  let width = measure(body).width
  if width <= max-width { body } else { scale(max-width / width * 100%, reflow: true, box(width: width, body)) }
}

#let display-equation(number, target, body) = block(width: 100%, breakable: false, layout(size => {
  let tag = if number != "" [#h(0.8em)\(#number\)]
  let margin = measure(tag).width
  // It is centered if there is space, and otherwise beside its number.
  let balance = if measure(body).width + 2 * margin <= size.width { margin } else { 0pt }
  target
  grid(
    columns: (balance, 1fr, margin),
    align: center + horizon,
    [], shrink-to-fit(body, size.width - margin), tag,
  )
}))

// Text

#let small(body) = text(0.85em, fill: muted, body)
#let subtitle(body) = text(weight: "regular")[ · #body]
#let keep-with-next(body) = block(sticky: true, body)

// A bibliography entry links back to the pages that have its marker.
#let citation-marker(key) = [#metadata(key)<citation-marker>]
#let bibliography-entry(key, body) = par(hanging-indent: 1.5em, justify: false, {
  body
  context {
    let markers = query(<citation-marker>).filter(it => it.value == key)
    let locations = markers.map(it => it.location()).dedup(key: it => it.page())
    let links = locations.map(it => link(it, str(counter(page).at(it).first())))
    if links != () { small[ Cited on #if links.len() == 1 [page] else [pages] #links.join(", ").] }
  }
})

// A part is the first level of the contents, and a chapter the second.
#let part(title) = heading(level: 1, title)
#let section(depth, number, title) = heading(
  level: depth + 1,
  numbering: if number != "" { (..) => number },
  title,
)

#let admonition(kind, title, body) = {
  let accent = if kind in ("theorem", "lemma", "proposition", "corollary") {
    rgb("#2a86c4")
  } else if kind in ("observation", "warning") {
    rgb("#d98a1a")
  } else if kind == "exercise" { rgb("#14a07a") } else { rgb("#7d8a97") }
  layout(size => {
    let content = {
      block(sticky: true, below: 0.75em, strong(title))
      body
    }
    // A short one does not break across pages.
    let is-long = measure(content, width: size.width).height > 4.5cm
    block(
      width: 100%,
      breakable: is-long,
      inset: (x: 9pt, y: 8pt),
      stroke: (left: 1.5pt + accent),
      fill: accent.lighten(94%),
      content,
    )
  })
}

#let proof(body) = [_Proof._#body#h(1fr)#sym.wj#box(inset: (left: 0.6em), $square.stroked$)]

#let solution(title, body) = {
  block(sticky: true, above: 1.7em, below: 0.9em, strong(title))
  body
}

#let cards(..items) = {
  set par(justify: false)
  grid(columns: (1fr, 1fr), gutter: 8pt, ..items.pos().map(grid.cell.with(breakable: false)))
}

#let tabular(alignments, ..cells) = {
  let cells = cells.pos()
  set par(justify: false)
  set text(0.92em)
  show raw: it => {
    show "_": [\_#box()] // a line may break here, or a long name would overlap the next column
    it
  }
  let element = table(
    columns: alignments.len(),
    align: alignments,
    stroke: (_, y) => (top: if y < 2 { rule } else { 0.3pt + luma(215) }, bottom: rule),
    inset: (x: 5pt, y: 4.5pt),
    table.header(..cells.slice(0, alignments.len()).map(strong)),
    ..cells.slice(alignments.len()).map(table.cell.with(breakable: false)),
  )
  layout(size => {
    let is-long = measure(element, width: size.width).height > 7cm
    block(width: 100%, breakable: is-long, align(center, element))
  })
}

// Code cells and their outputs

#let is-long(source) = source.split("\n").len() > max-unbroken-lines

// A page breaks between top-level definitions, or inside a long one.
#let code-block(source, language) = block(width: 100%, inset: 6pt, radius: 2pt, fill: luma(246), {
  for part in source.split("\n\n\n") {
    block(breakable: is-long(part), spacing: 2em, raw(part, lang: language, block: true))
  }
})

#let text-output(source) = block(inset: (x: 6pt), breakable: is-long(source), raw(source, block: true))

#let claim(statement, detail) = block(
  width: 100%,
  breakable: false,
  spacing: 0.95em,
  inset: (left: 7pt, y: 3pt),
  stroke: (left: 1.5pt + green),
  {
    set par(justify: false)
    set text(0.92em)
    [#text(fill: green)[*✓ Holds.*] #statement \ #small(detail)]
  },
)

// Pandoc's conversion of HTML, usually a DataFrame.
#let horizontalrule = line(length: 100%, stroke: rule)
#let html-block(body) = {
  set par(justify: false)
  set table(stroke: none, inset: (x: 5pt, y: 3pt))
  set table.hline(stroke: rule)
  show figure: set block(breakable: true)
  show table: set text(0.85em, number-width: "tabular")
  show table: it => layout(size => {
    let is-long = measure(it, width: size.width).height > 9cm
    block(breakable: is-long, stroke: (y: rule), align(right, it))
  })
  body
}

#let scaled-image(file, alt) = block(width: 100%, spacing: 0.6em, layout(size => {
  let natural = measure(image(file))
  let factor = calc.min(figure-scale, size.width / natural.width, max-figure-height / natural.height)
  align(center, image(file, width: factor * natural.width, alt: alt))
}))

#let slider-note(setting) = align(center, small[The website has a slider here. This is its frame for #setting.])

#let figure-block(is-floating, images, name, caption) = {
  let element = block(width: 100%, breakable: false, {
    images
    set text(0.9em)
    set align(left)
    if name != [] { block(inset: (x: 1.5em), above: 0.8em)[*#name* #h(0.3em) #caption] }
  })
  if not is-floating { return block(spacing: 1.5em, element) }
  context {
    // At the top of a chapter's first page, it would come before the title.
    let is-first-page = query(heading.where(level: 2)).any(it => it.location().page() == here().page())
    place(if is-first-page { bottom } else { auto }, float: true, clearance: 1.6em, element)
  }
}

// Pages

#let base-style(title, body) = {
  set document(title: title, date: none)
  set page(paper: "a4", margin: (x: 2.7cm, top: 2.7cm, bottom: 2.6cm), numbering: "1")
  let symbols = ("New Computer Modern Math", "DejaVu Serif", "DejaVu Sans")
  set text(10.5pt, font: ("Libertinus Serif", ..symbols), lang: "en", region: "gb")
  set par(justify: true, leading: 0.62em, spacing: 1em)
  set par(justification-limits: (spacing: (min: 85%, max: 150%)))
  set list(indent: 0.5em, spacing: 0.8em)
  set enum(indent: 0.5em, spacing: 0.8em)
  show link: set text(fill: link-color)
  show raw: set text(font: ("DejaVu Sans Mono", "DejaVu Sans", ..symbols))
  show raw.where(block: true): set text(7.9pt) // 88 columns fit
  show raw.where(block: true): set par(justify: false, leading: 0.55em)
  // Pandoc converts a smallmatrix to a full-size matrix.
  show math.equation.where(block: false): it => {
    show math.mat: math.script
    it
  }
  set math.mat(column-gap: 0.8em, row-gap: 0.35em)
  show heading: set par(justify: false)
  show heading: set text(hyphenate: false)
  show heading.where(level: 3): set text(13.5pt)
  show heading.where(level: 4): set text(11.5pt)
  show heading: it => if it.level < 3 { it } else {
    block(sticky: true, above: 1.6em, below: 0.85em, {
      if it.numbering != none [#(it.numbering)()#h(0.7em)]
      // Code is set small, and an entry of the reference must stand out from its "Parameters".
      if it.body.func() == raw { text(1.25em, it.body) } else { it.body }
    })
  }
  body
}

#let running-head = context {
  let chapters = query(heading.where(level: 2))
  let started = chapters.filter(it => it.location().page() <= here().page())
  if started != () and started.last().location().page() < here().page() {
    let it = started.last()
    small[#if it.numbering != none [Chapter #(it.numbering)()] #h(1fr) #emph(it.body)]
  }
}

#let book(title, note, body) = base-style(title, {
  page(numbering: none, {
    set par(justify: false)
    v(1fr)
    block(width: 75%, text(30pt, weight: "bold", hyphenate: false, title))
    v(0.2em)
    text(14pt)[By the book's contributors]
    v(2fr)
    note
    parbreak()
    [The text is licensed under CC BY 4.0, and the code under the MIT licence. The cells
      that the website folds, most of which draw figures, are left out here.]
  })
  show heading.where(level: 1): it => block(below: 1.4em, text(12pt, weight: "regular", fill: muted, smallcaps(it.body)))
  show heading.where(level: 2): it => block(below: 1.2em, sticky: true, text(21pt, {
    if it.numbering != none [#(it.numbering)()#h(0.7em)]
    it.body
  }))
  {
    show outline.entry.where(level: 1): it => block(above: 1.6em, sticky: true, smallcaps(it.body()))
    show outline.entry.where(level: 2): set block(above: 0.9em, sticky: true)
    show outline.entry.where(level: 2): set text(weight: "bold")
    show outline.entry.where(level: 2): set outline.entry(fill: none)
    show link: set text(fill: black)
    block(below: 1.2em, text(21pt, strong[Contents]))
    outline(title: none, depth: 3, indent: level => calc.max(level - 1, 0) * 1.4em)
  }
  set page(header: running-head)
  body
})

#let sheet(book, name, title, body) = base-style(book + ": " + name, {
  small(smallcaps(book))
  block(above: 0.9em, below: 0.9em, text(18pt)[*#name*])
  block(below: 0.9em, text(13pt, title))
  small[Numbers of chapters, theorems, equations and figures are those of the book.]
  block(above: 0.7em, below: 1.4em, line(length: 100%, stroke: rule))
  body
})
