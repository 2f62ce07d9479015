//! A leaderboard as its template takes it, in the arena and in the viewer.

use serde_json::{Value, json};
use viva_arena::{Leaderboard, Ranking, Row, Slice};

use crate::charts::{Axis, short_names};
use crate::templates::link;

/// A matrix of more is too wide to read.
const MATRIX_MODELS: usize = 30;
const SHADES: f64 = 7.0;

/// `None` if there is no such slice.
pub(crate) fn context(ranking: &Ranking, path: &str, wanted: &str) -> Option<Value> {
    let key = |slice: &Slice| format!("{}:{}", slice.dimension, slice.group);
    let board = match wanted {
        "" => &ranking.overall,
        _ => &ranking.slices.iter().find(|slice| key(slice) == wanted)?.board,
    };
    let chip = |name: &str, key: &str| json!({"name": name, "link": link(path, &[("group", key)]), "is_current": key == wanted});
    let chips = [chip("All votes", "")]
        .into_iter()
        .chain(ranking.slices.iter().map(|slice| chip(&slice.group, &key(slice))));
    let axis = Axis::covering(board.rows.iter().flat_map(|row| [row.rating.low, row.rating.high]));
    let row = |row: &Row| {
        let rating = row.rating.map(f64::round);
        json!({
            "model": row.model, "places": row.places, "group": row.group, "battles": row.battles(),
            "rating": rating.value as i64, "low": rating.low as i64, "high": rating.high as i64,
            "span": axis.span(row.rating.value, Some(row.rating.low), Some(row.rating.high)),
        })
    };
    Some(json!({
        "rows": Value::from_iter(board.rows.iter().map(row)), "ticks": axis.ticks(), "slices": Value::from_iter(chips),
        "rated": board.rated, "unrated": board.unrated, "method": board.method, "warnings": board.warnings,
        "has_groups": board.has_groups(), "matrix": matrix(board), "is_cut": board.rows.len() > MATRIX_MODELS,
    }))
}

fn matrix(board: &Leaderboard) -> Value {
    let rows = &board.rows[..board.rows.len().min(MATRIX_MODELS)];
    let most = rows
        .iter()
        .flat_map(|row| &row.results)
        .map(|results| results.iter().sum::<u64>())
        .max()
        .unwrap_or(1);
    let shade = |share: f64| (share * SHADES).round() as u8;
    let cell = |&[wins, losses, ties]: &[u64; 3]| {
        let battles = wins + losses + ties;
        let rate = Row::win_rate([wins, losses, ties]);
        let percent = rate.map(|rate| rate.map(|share| (100.0 * share).round()));
        json!({
            "battles": battles, "battles_shade": shade(battles as f64 / most as f64), "results": [wins, losses, ties],
            "rate": percent.map(|rate| [rate.value, rate.low, rate.high].map(|percent| percent as u8)),
            "rate_shade": rate.map(|rate| shade(rate.value)),
        })
    };
    let names = short_names(&Vec::from_iter(rows.iter().map(|row| &row.model)));
    let line = |(row, name): (&Row, &str)| json!({"name": name, "cells": Value::from_iter(row.results.iter().take(rows.len()).map(cell))});
    rows.iter().zip(names).map(line).collect()
}
