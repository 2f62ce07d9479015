//! A ranking as metrics, and as tables.

use viva_report::TextTable;
use viva_run::{ALL, Better, Metric, Summary};
use viva_stats::Estimate;
use viva_store::Counts;

use super::{Leaderboard, Ranking, Row, Slice, warnings};

impl Leaderboard {
    fn metrics(&self) -> Vec<Metric> {
        let of_row = |name: &str, row: &Row, estimate: Estimate| Metric {
            unscored: row.unrated,
            ..Metric::new(name, &row.model, &self.method, Some(estimate), row.battles())
        };
        let rating = |row: &Row| Metric {
            unscored_range: row.unrated_range,
            ..of_row("rating", row, row.rating)
        };
        let rank = |row: &Row| {
            let [best, worst] = row.places.map(|place| place as f64);
            Metric {
                better: Better::Lower,
                ..of_row("rank", row, Estimate { value: best, low: best, high: worst })
            }
        };
        let elo = |row: &Row| {
            Some(Metric { method: "online Elo".to_owned(), ..of_row("elo", row, row.elo?) })
        };
        let coefficient = |&(feature, estimate): &(&str, Estimate)| {
            Metric::new("style_coefficient", feature, &self.method, Some(estimate), self.rated)
        };
        let rows = || self.rows.iter();
        let metrics = rows().map(rating).chain(rows().map(rank)).chain(rows().filter_map(elo));
        metrics.chain(self.coefficients.iter().map(coefficient)).collect()
    }

    pub fn has_groups(&self) -> bool {
        self.rows.iter().any(|row| row.group > 1)
    }

    pub fn table(&self, title: &str) -> TextTable {
        type Column = (&'static str, bool, fn(&Row) -> String);
        fn span([low, high]: [f64; 2]) -> String {
            format!("{low:.1} to {high:.1}")
        }
        let has = |test: fn(&Row) -> bool| self.rows.iter().any(test);
        let (has_elo, has_groups) = (has(|row| row.elo.is_some()), self.has_groups());
        let columns: [Column; _] = [
            ("group", has_groups, |row| row.group.to_string()),
            ("rank", true, |row| row.places[0].to_string()),
            ("model", true, |row| row.model.clone()),
            ("rating", true, |row| format!("{:.1}", row.rating.value)),
            ("95% interval", true, |row| span([row.rating.low, row.rating.high])),
            ("battles", true, |row| row.battles().to_string()),
            ("unrated", has(|row| row.unrated > 0), |row| row.unrated.to_string()),
            ("could make it", has(|row| row.unrated_range.is_some()), |row| {
                row.unrated_range.map_or("-".to_owned(), span)
            }),
            ("online Elo", has_elo, |row| {
                row.elo.map(|elo| format!("{:.1}", elo.value)).unwrap_or_default()
            }),
            ("95% interval", has_elo, |row| {
                row.elo.map(|elo| span([elo.low, elo.high])).unwrap_or_default()
            }),
        ];
        let columns = Vec::from_iter(columns.into_iter().filter(|&(_, is_shown, _)| is_shown));
        let coefficient = |(feature, Estimate { value, low, high }): &(&str, Estimate)| {
            format!("Coefficient of {feature}: {value:.3} ({low:.3} to {high:.3})")
        };
        TextTable {
            title: format!("{title}: {} votes, by {}", self.rated, self.method),
            header: columns.iter().map(|&(name, ..)| name.to_owned()).collect(),
            name_columns: 2 + usize::from(has_groups),
            rows: self
                .rows
                .iter()
                .map(|row| columns.iter().map(|(.., cell)| cell(row)).collect())
                .collect(),
            notes: self.coefficients.iter().map(coefficient).collect(),
        }
    }
}

impl Ranking {
    pub fn counts(&self, rejected: u64) -> Counts {
        let (scored, unscored) = (self.overall.rated, self.overall.unrated.values().sum());
        Counts { items: scored + unscored, scored, unscored, rejected }
    }

    pub fn summary(&self) -> Summary {
        let whole = [(ALL, ALL, &self.overall)].into_iter();
        let boards = whole
            .chain(self.slices.iter().map(|slice| (slice.dimension, &*slice.group, &slice.board)));
        let metrics = boards.flat_map(|(dimension, group, board)| {
            board.metrics().into_iter().map(move |metric| metric.within(dimension, group))
        });
        let mut warnings = self.overall.warnings.clone();
        let doubtful = self.slices.iter().filter(|slice| !slice.board.warnings.is_empty());
        let doubtful = Vec::from_iter(doubtful.map(|Slice { group, .. }| &**group));
        warnings.extend((!doubtful.is_empty() && warnings.is_empty()).then(|| {
            format!(
                "in {}, some model is unbeaten, winless or disconnected; `viva arena rank --by` says which",
                warnings::listed(&doubtful)
            )
        }));
        warnings.extend(
            (self.left_out > 0)
                .then(|| format!("the {} smallest slices are left out", self.left_out)),
        );
        Summary { metrics: metrics.collect(), warnings, ..Summary::default() }
    }
}
