//! A model's Markdown as HTML that can only format text.

use std::ops::Range;

use pulldown_cmark::{
    CodeBlockKind, CowStr, Event, HeadingLevel, Options, Parser, Tag, TagEnd, html,
};

/// Browsers stop nesting at a few hundred levels.
const MAX_DEPTH: usize = 32;

/// HTML in the text is shown as text. Images are not fetched, and links lead only to the web. Marks
/// that may be part of code or a formula stay, and a text that would lose a letter is not formatted.
pub(crate) fn to_html(text: &str) -> String {
    let text = &*with_visible_overrides(text);
    let mut page =
        Converter { text, events: Vec::new(), open: Vec::new(), shown_to: 0, is_whole: true };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    Parser::new_ext(text, options)
        .into_offset_iter()
        .for_each(|(event, place)| page.add(event, place));
    page.show(text.len()..text.len());
    if !page.is_whole {
        page.events = vec![
            Event::Html("<p class=\"words\">".into()),
            Event::Text(text.into()),
            Event::Html("</p>".into()),
        ];
    }
    let mut written = String::new();
    html::push_html(&mut written, page.events.into_iter());
    // In the text itself, every `<` has been escaped.
    written
        .replace("<a href=", "<a target=\"_blank\" rel=\"noopener noreferrer\" href=")
        .replace("<pre>", "<pre tabindex=\"0\">")
}

/// These two would have a browser write what follows them backwards.
pub(crate) fn with_visible_overrides(text: &str) -> String {
    text.replace('\u{202d}', "⟨U+202D⟩").replace('\u{202e}', "⟨U+202E⟩")
}

struct Converter<'a> {
    text: &'a str,
    events: Vec<Event<'a>>,
    /// What closes each open tag.
    open: Vec<Option<Event<'a>>>,
    /// The end of the last part of `text` that is on the page.
    shown_to: usize,
    is_whole: bool,
}

impl<'a> Converter<'a> {
    /// Counts `place` as shown, and what was skipped before it as lost.
    fn show(&mut self, place: Range<usize>) {
        let skipped = self.text.get(self.shown_to..place.start).unwrap_or_default();
        self.is_whole &= !skipped.contains(char::is_alphanumeric);
        self.shown_to = self.shown_to.max(place.end);
    }

    fn add(&mut self, event: Event<'a>, place: Range<usize>) {
        let source = self.text.get(place.clone()).unwrap_or_default();
        // It is inside a link that is shown as written.
        let is_shown = place.end <= self.shown_to && !place.is_empty();
        let event = match event {
            Event::End(end) => {
                if matches!(end, TagEnd::Link | TagEnd::Image) {
                    self.shown_to = self.shown_to.max(place.end);
                }
                return self.events.extend(self.open.pop().flatten());
            }
            Event::Start(_) if is_shown => return self.open.push(None),
            Event::Start(tag) => return self.start(tag, source, place),
            _ if is_shown => return,
            // Models write `\(` around formulas and `\_` in code, where Markdown sees an escape.
            Event::Text(piece) => {
                let skipped = self.text.get(self.shown_to..place.start).unwrap_or_default();
                self.events.extend(skipped.ends_with('\\').then(|| Event::Text("\\".into())));
                Event::Text(if source.starts_with('&') { source.into() } else { piece })
            }
            Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
            // Models break lines where they mean to, as in a poem.
            Event::SoftBreak | Event::HardBreak => {
                self.events.extend(source.starts_with('\\').then(|| Event::Text("\\".into())));
                Event::HardBreak
            }
            other => other,
        };
        self.show(place);
        self.events.push(event);
    }

    fn start(&mut self, tag: Tag<'a>, source: &'a str, place: Range<usize>) {
        let marks = match tag {
            Tag::Emphasis => 1,
            Tag::Strong => 2,
            Tag::Strikethrough => 1 + usize::from(source.starts_with("~~")),
            _ => 0,
        };
        if let Some(marks) = source
            .get(..marks)
            .filter(|marks| !marks.is_empty() && !self.is_emphasis(marks, &place))
        {
            self.events.push(Event::Text(marks.into()));
            return self.open.push(Some(Event::Text(marks.into())));
        }
        let is_item = tag == Tag::Item;
        let is_link = matches!(tag, Tag::Link { .. } | Tag::Image { .. });
        if let Tag::CodeBlock(CodeBlockKind::Fenced(language)) = &tag
            && !language.contains(' ')
        {
            self.show(place.start..place.start + source.find('\n').unwrap_or(0));
        }
        let kept = Some(tag).filter(|_| self.open.len() < MAX_DEPTH).and_then(allowed);
        self.open.push(kept.as_ref().map(|tag| Event::End(tag.to_end())));
        let item = source.trim_start();
        let number = &item[..item.bytes().take_while(u8::is_ascii_digit).count()];
        match kept {
            None if is_link => {
                self.show(place);
                self.events.push(Event::Text(source.into()));
            }
            // A browser would number the items in turn.
            Some(_) if is_item && !number.is_empty() => {
                self.show(place.start..place.end - item.len() + number.len());
                self.events.push(Event::Html(format!("<li value=\"{number}\">").into()));
            }
            kept => self.events.extend(kept.map(Event::Start)),
        }
    }

    /// Not in `2*3*4`, `__init__`, `/*a*/` or `~5 to 9~`.
    fn is_emphasis(&self, marks: &str, place: &Range<usize>) -> bool {
        let before = self.text.get(..place.start).unwrap_or_default().trim_end_matches('*');
        let after = self.text.get(place.end..).unwrap_or_default().trim_start_matches('*');
        let inside = self.text.get(place.clone()).unwrap_or_default().trim_matches('*');
        let is_words = inside
            .starts_with(|mark: char| mark.is_alphanumeric() || "\"“(".contains(mark))
            && !inside.ends_with(['/', '_'])
            && !inside.contains('*')
            && !after.starts_with(['(', '/']);
        (["**", "~~"].contains(&marks) || (marks == "*" && is_words))
            && !before.ends_with(|mark: char| {
                mark.is_ascii_alphanumeric() || "/.)]}^=_$\\".contains(mark)
            })
            && !after.starts_with(|mark: char| mark.is_ascii_alphanumeric())
    }
}

fn allowed(tag: Tag<'_>) -> Option<Tag<'_>> {
    Some(match tag {
        Tag::Link { link_type, dest_url, title, id }
        | Tag::Image { link_type, dest_url, title, id } => {
            let is_web = ["http://", "https://"].iter().any(|scheme| dest_url.starts_with(scheme));
            is_web.then_some(Tag::Link { link_type, dest_url, title, id })?
        }
        Tag::HtmlBlock | Tag::CodeBlock(_) => {
            Tag::CodeBlock(CodeBlockKind::Fenced(CowStr::Borrowed("")))
        }
        // Alignment would need an inline style, which the pages' policy forbids.
        Tag::Table(columns) => Tag::Table(vec![pulldown_cmark::Alignment::None; columns.len()]),
        Tag::Heading { level, .. } => {
            let level = if level <= HeadingLevel::H2 { HeadingLevel::H4 } else { HeadingLevel::H5 };
            Tag::Heading { level, id: None, classes: Vec::new(), attrs: Vec::new() }
        }
        other => other,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::to_html;

    const TAGS: &str =
        "p br hr h4 h5 em strong del code pre a ul ol li blockquote table thead tbody tr th td";

    #[test]
    fn code_and_formulas_keep_every_character() {
        for text in [
            r"2*3*4 and 2**3**4",
            "__init__ and a_b_c",
            r"\(a\) \\ \* C:\_x",
            "/*a*/ ~5 or 9~",
            "f[i](x)",
            "cp *.py src/*.py",
            "f(*args, **kw) and (a+b)*(c+d)",
            "![a](b.png)",
        ] {
            assert_eq!(to_html(text), format!("<p>{text}</p>\n"));
        }
        assert_eq!(to_html("&lt;"), "<p>&amp;lt;</p>\n");
        assert_eq!(to_html("**Bold**, *so*"), "<p><strong>Bold</strong>, <em>so</em></p>\n");
        assert_eq!(to_html("```py\nx\n```"), "<pre tabindex=\"0\"><code>x\n</code></pre>\n");
        assert!(to_html("3. a\n1. b").contains("<li value=\"1\">b"));
        assert!(to_html("See [1].\n\n[1]: Knuth").contains("[1]: Knuth"));
        assert!(to_html("|a|\n|-|\n|b|extra|").contains("extra"));
    }

    proptest! {
        #[test]
        fn no_letter_is_lost(text in "(x|\\*|_|~|`|\\[|\\]|\\(|\\)|:|\\||-|#|>|<|&|;|!|\\\\| |\n|\t|1\\. |水){0,30}") {
            let html = to_html(&text).replace("tabindex", "");
            let is_language = text.contains("```") || text.contains("~~~");
            prop_assert!(is_language || html.matches(['x', '水']).count() == text.matches(['x', '水']).count(), "{html}");
        }

        #[test]
        fn only_formatting_and_links_to_the_web_get_through(
            pieces in prop::collection::vec(prop::sample::select(vec![
                "<script>", "</script>", "<img src=x onerror=y>", "[a]", "![a]", "(javascript:x)", "(https://x\"onclick=y)",
                "(/api/x)", "<javascript:x>", "<a@b.c>", "```", "x\" style=\"y", "\n", "\n\n", "> ", "- ", "# ", "**", "|a|\n|-:|\n", "[a]: data:x",
            ]), 0..14),
        ) {
            for tag in to_html(&pieces.concat()).split('<').skip(1).map(|rest| rest.split('>').next().unwrap()) {
                let (name, attributes) = tag.trim_matches([' ', '/']).split_once(' ').unwrap_or((tag.trim_matches([' ', '/']), ""));
                prop_assert!(TAGS.split(' ').any(|known| known == name), "{tag}");
                let address = attributes.strip_prefix("target=\"_blank\" rel=\"noopener noreferrer\" href=\"https://");
                prop_assert!(["", "tabindex=\"0\"", "class=\"words\""].contains(&attributes) || address.is_some_and(|address| address.matches('"').count() == 1), "{tag}");
            }
        }
    }
}
