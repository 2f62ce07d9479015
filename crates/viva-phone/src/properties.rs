//! What holds of the parsers and the geometry for any input.

use proptest::prelude::*;
use serde_json::json;

use crate::action::{Action, Aim, Layout, Move};
use crate::literal;
use crate::screen::{
    Bounds, Grid, Part, Picture, Point, Screen, Selection, TaggedScreen, parse_dump,
};

fn soup(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), 0..24).prop_map(|pieces| pieces.concat())
}

proptest! {
    #[test]
    fn any_text_is_typed_as_it_was_written(text in "[\"'\\\\(),=:FINISH%s\n 水😀1]{0,20}", tag in 1..99_usize) {
        let parsed = Move::parse(&format!("text({tag}, {})\nSummary: \"x\")", json!(text)), Layout::Tags);
        prop_assert_eq!(parsed, Ok(Move::Act(Action::Text { into: Some(Aim::Tag(tag)), text })));
    }

    #[test]
    fn no_reply_panics_or_finishes_by_accident(
        reply in soup(&["tap", "text", "swipe", "long press", "(", ")", "\"", "“", "”", "\\", "\\u", ",", " ", "\n", "7", "-1", "1e99", "up", "top-left", "水", "=", "FINISH"]),
    ) {
        for layout in [Layout::Tags, Layout::Grid, Layout::Coordinates] {
            if Move::parse(&reply, layout) == Ok(Move::Finish) {
                prop_assert!(reply.trim_start_matches(|mark: char| !mark.is_alphanumeric()).starts_with("FINISH"));
            }
        }
    }

    #[test]
    fn a_dict_gives_its_strings_back(text in "[\"'\\\\{}:,xuU0\n\t水😀]{0,16}") {
        let python = text.replace('\\', "\\\\").replace('\'', "\\'").replace('\n', "\\n").replace('水', "\\u6c34").replace('😀', "\\U0001f600");
        let pairs = literal::dict(&format!("{{'tap': '{python}', \"text\": {}, }}", json!(text)));
        prop_assert_eq!(pairs, Some(vec![("tap".to_owned(), text.clone()), ("text".to_owned(), text.clone())]));
        literal::dict(&format!("{{'{text}"));
    }

    #[test]
    fn any_dump_that_parses_can_be_tagged_and_listed(
        body in soup(&[
            "<node clickable='true' bounds='[0,0][90,90]'>", "<node scrollable='true' focusable='true' bounds='[-99999999999,5][7,99999999999]'/>",
            "<node clickable='true' text='&#0;&amp&#xD83D;' bounds='[50,50][10,10]'>", "<x>", "</x>", "</node>", "</node>", "<!--", "\0", "水",
        ]),
    ) {
        for selection in [Selection::Viva, Selection::AppAgent] {
            let Ok(tree) = parse_dump(format!("<hierarchy>{body}</hierarchy>").as_bytes()) else { continue };
            let screen = TaggedScreen::of(Screen::recorded(tree, Some(Picture::blank(20, 100))), selection);
            prop_assert_eq!(screen.listing().lines().filter(|line| line.starts_with('[')).count(), screen.elements.len());
            prop_assert!(!screen.tagged().jpeg().is_empty());
        }
    }

    #[test]
    fn a_cell_is_hit_where_it_is_drawn(width in 100..4000_i64, height in 100..4000_i64, pick: prop::sample::Index, part in 0..9_usize) {
        let grid = Grid::over(Bounds::from([0, 0, width, height]));
        let cell = 1 + pick.index(grid.cells());
        prop_assert_eq!(grid.point(cell, Part::named(Part::NAMES[part])).map(|point| grid.cell_at(point)), Some(cell));
        prop_assert_eq!((1..=grid.cells()).filter_map(|cell| grid.cell(cell)).map(Bounds::area).sum::<i64>(), width * height);
    }

    #[test]
    fn a_point_survives_the_way_to_the_screen_and_back(width in 100..4000_i64, height in 100..4000_i64, x in 0..1400_i64, y in 0..1400_i64) {
        let (picture, point) = (Picture::blank(width, height), Point { x, y });
        let on_screen = picture.screen_point(point);
        prop_assert_eq!(on_screen.map(|at| picture.point_of(at)), picture.bounds().contains(point).then_some(point));
        prop_assert!(on_screen.is_none_or(|at| at.x < width && at.y < height));
    }
}
