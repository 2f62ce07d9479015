//! A model's Markdown as HTML that can only format text.

use pulldown_cmark::{
    CodeBlockKind, CowStr, Event, HeadingLevel, Options, Parser, Tag, TagEnd, html,
};

/// Browsers stop nesting at a few hundred levels.
const MAX_DEPTH: usize = 32;

/// HTML in the text is shown as text. Images are not fetched, and links lead only to the web.
pub(crate) fn to_html(text: &str) -> String {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    let mut ends = Vec::new();
    let made_safe = |event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        // Models break lines where they mean to, as in a poem.
        Event::SoftBreak => Some(Event::HardBreak),
        Event::Start(tag) => {
            let kept = Some(tag).filter(|_| ends.len() < MAX_DEPTH).and_then(allowed);
            ends.push(kept.as_ref().map(Tag::to_end));
            kept.map(Event::Start)
        }
        Event::End(_) => ends.pop().flatten().map(|end: TagEnd| Event::End(end)),
        other => Some(other),
    };
    // Models write `\(` and `\[` around formulas, where Markdown sees an escape.
    let events =
        Parser::new_ext(text, options).into_offset_iter().map(|(event, place)| match event {
            Event::Text(piece)
                if piece.starts_with(['(', ')', '[', ']'])
                    && text[..place.start].ends_with('\\') =>
            {
                Event::Text(format!("\\{piece}").into())
            }
            other => other,
        });
    let mut written = String::new();
    html::push_html(&mut written, events.filter_map(made_safe));
    // In the text itself, every `<` has been escaped.
    written
        .replace("<a href=", "<a target=\"_blank\" rel=\"noopener noreferrer\" href=")
        .replace("<pre>", "<pre tabindex=\"0\">")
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
    fn a_formula_keeps_its_marks() {
        assert_eq!(to_html(r"\(a\) `\(b` \*"), "<p>\\(a\\) <code>\\(b</code> *</p>\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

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
                prop_assert!(["", "tabindex=\"0\""].contains(&attributes) || address.is_some_and(|address| address.matches('"').count() == 1), "{tag}");
            }
        }
    }
}
