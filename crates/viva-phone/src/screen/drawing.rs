//! The set-of-marks overlay: numbered tags on a screenshot. They are white on an opaque plate with a
//! white rim, so that no background hides them.

use super::{Bounds, Element, Grid, Picture, Point};

const WHITE: [u8; 3] = [255, 255, 255];
/// Neighbours differ, so that a plate is seen to belong to its outline.
const PLATES: [[u8; 3]; 4] = [[185, 20, 45], [20, 70, 200], [0, 105, 60], [120, 30, 160]];
/// Each digit's strokes, through points in a box 6 wide and 10 high.
const DIGITS: [&[(f32, f32)]; 10] = [
    &[
        (2., 0.),
        (4., 0.),
        (5.7, 2.),
        (5.7, 8.),
        (4., 10.),
        (2., 10.),
        (0.3, 8.),
        (0.3, 2.),
        (2., 0.),
    ],
    &[(1., 2.), (3.6, 0.), (3.6, 10.)],
    &[(0.3, 1.8), (2., 0.), (4., 0.), (5.6, 1.6), (5.4, 3.8), (0.3, 10.), (6., 10.)],
    &[
        (0.4, 1.),
        (2., 0.),
        (4., 0.),
        (5.4, 1.3),
        (5.4, 3.4),
        (4., 4.7),
        (2.4, 4.7),
        (4., 4.7),
        (5.8, 6.2),
        (5.8, 8.5),
        (4., 10.),
        (2., 10.),
        (0.2, 9.),
    ],
    &[(4.6, 10.), (4.6, 0.), (0., 7.), (6.2, 7.)],
    &[
        (5.4, 0.),
        (1., 0.),
        (0.6, 4.6),
        (2.2, 3.9),
        (4., 3.9),
        (5.7, 5.6),
        (5.7, 8.3),
        (4., 10.),
        (2., 10.),
        (0.3, 9.),
    ],
    &[
        (5., 0.),
        (3., 0.),
        (1., 1.7),
        (0.3, 4.5),
        (0.3, 8.2),
        (2., 10.),
        (4., 10.),
        (5.7, 8.3),
        (5.7, 5.8),
        (4., 4.2),
        (2., 4.2),
        (0.3, 5.8),
    ],
    &[(0.2, 0.), (5.8, 0.), (2., 10.)],
    &[
        (2., 4.7),
        (0.6, 3.3),
        (0.6, 1.3),
        (2., 0.),
        (4., 0.),
        (5.4, 1.3),
        (5.4, 3.3),
        (4., 4.7),
        (2., 4.7),
        (0.2, 6.3),
        (0.2, 8.5),
        (2., 10.),
        (4., 10.),
        (5.8, 8.5),
        (5.8, 6.3),
        (4., 4.7),
    ],
    &[
        (1., 10.),
        (3., 10.),
        (5., 8.3),
        (5.7, 5.5),
        (5.7, 1.8),
        (4., 0.),
        (2., 0.),
        (0.3, 1.7),
        (0.3, 4.2),
        (2., 5.8),
        (4., 5.8),
        (5.7, 4.2),
    ],
];
/// In the digits' units.
const ADVANCE: f32 = 9.0;
const MARGIN: f32 = 3.0;
const STROKE: f32 = 1.8;

pub(super) fn tagged(picture: &Picture, elements: &[Element]) -> Picture {
    let (mut drawn, unit) = (picture.clone(), unit_of(picture));
    let colour = |element: &Element| PLATES[element.tag % PLATES.len()];
    for element in elements {
        draw_outline(&mut drawn, picture.bounds_of(element.bounds), colour(element));
    }
    let mut taken = Vec::<Bounds>::new();
    for element in elements {
        let around = picture.bounds_of(element.bounds);
        let (width, height) = plate_size(element.tag, unit);
        let room = Bounds::from([
            0,
            0,
            picture.bounds().right - width + 1,
            picture.bounds().bottom - height + 1,
        ]);
        let (right, bottom) = (around.right - width, around.bottom - height);
        // A small element would vanish under its plate, which therefore sits on its rim.
        let lift = if around.height() < 3 * height { 2 * height / 3 } else { 0 };
        let corners = [
            (around.left, around.top - lift),
            (right, around.top - lift),
            (around.left, bottom + lift),
            (right, bottom + lift),
            (around.left + width, around.top - lift),
            (around.left - width, around.top),
            (around.right, around.top),
        ];
        let plates = corners.map(|(x, y)| {
            let Point { x, y } = room.nearest_to(Point { x, y });
            Bounds::from([x, y, x + width, y + height])
        });
        let overlap =
            |plate: &Bounds| taken.iter().map(|other| other.clipped(*plate).area()).sum::<i64>();
        let place = plates.into_iter().min_by_key(overlap).unwrap_or(around);
        plate(&mut drawn, place, element.tag, colour(element), unit);
        taken.push(place);
    }
    drawn
}

pub(super) fn gridded(picture: &Picture, grid: Grid) -> Picture {
    let (mut drawn, unit) = (picture.clone(), 0.8 * unit_of(picture));
    for (number, cell) in
        (1..).map_while(|number| Some((number, picture.bounds_of(grid.cell(number)?))))
    {
        let (width, height) = plate_size(number, unit);
        draw_outline(&mut drawn, cell.grown(1), PLATES[1]);
        plate(
            &mut drawn,
            [cell.left, cell.top, cell.left + width, cell.top + height].into(),
            number,
            PLATES[1],
            unit,
        );
    }
    drawn
}

/// Pixels for each of the digits' units.
fn unit_of(picture: &Picture) -> f32 {
    (picture.bounds().width().min(picture.bounds().height()) as f32 / 400.0).clamp(1.2, 1.6)
}

fn plate_size(number: usize, unit: f32) -> (i64, i64) {
    let digits = number.to_string().len() as f32;
    (((ADVANCE * digits + MARGIN + 1.0) * unit) as i64, ((10.0 + 2.0 * MARGIN) * unit) as i64)
}

fn draw_outline(
    picture: &mut Picture,
    Bounds { left, top, right, bottom }: Bounds,
    colour: [u8; 3],
) {
    let sides = [
        [left, top, right, top + 2],
        [left, bottom - 2, right, bottom],
        [left, top, left + 2, bottom],
        [right - 2, top, right, bottom],
    ];
    sides.into_iter().for_each(|side| picture.fill(side.into(), colour));
}

fn plate(picture: &mut Picture, place: Bounds, number: usize, colour: [u8; 3], unit: f32) {
    picture.fill(place.grown(1), WHITE);
    let (digits, shown) = (number.to_string().into_bytes(), place.clipped(picture.bounds()));
    for y in shown.top..shown.bottom {
        for x in shown.left..shown.right {
            let across = ((x - place.left) as f32 + 0.5) / unit - MARGIN - 0.5;
            let down = ((y - place.top) as f32 + 0.5) / unit - MARGIN;
            let index = (((across + 1.5) / ADVANCE) as usize).min(digits.len() - 1);
            let strokes = DIGITS[usize::from(digits[index] - b'0')].windows(2);
            let point = (across - ADVANCE * index as f32, down);
            let gap =
                strokes.map(|ends| distance(point, ends[0], ends[1])).fold(f32::MAX, f32::min);
            let ink = ((STROKE / 2.0 - gap) * unit + 0.5).clamp(0.0, 1.0);
            let blend = |sample: u8| sample + (f32::from(255 - sample) * ink) as u8;
            picture.pixels.put_pixel(x as u32, y as u32, image::Rgb(colour.map(blend)));
        }
    }
}

fn distance((x, y): (f32, f32), from: (f32, f32), to: (f32, f32)) -> f32 {
    let (across, down) = (to.0 - from.0, to.1 - from.1);
    let along = (((x - from.0) * across + (y - from.1) * down) / (across * across + down * down))
        .clamp(0.0, 1.0);
    (x - from.0 - along * across).hypot(y - from.1 - along * down)
}
