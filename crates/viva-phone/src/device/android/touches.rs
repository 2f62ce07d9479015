//! A finger on the device itself, as `getevent` reports it.

use std::collections::HashMap;

use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::net::TcpStream;

use super::adb::Adb;
use crate::device::{DeviceError, Outcome};
use crate::screen::{Bounds, Point};

const AXES: [&str; 2] = ["ABS_MT_POSITION_X", "ABS_MT_POSITION_Y"];
const HELD_SECONDS: f64 = 0.5;

/// Its ends are shares of the screen's width and height, as the screen is turned.
pub struct Stroke {
    ends: [[f64; 2]; 2],
    pub is_held: bool,
}

impl Stroke {
    pub fn new(ends: [[f64; 2]; 2], is_held: bool) -> Self {
        Self { ends, is_held }
    }

    pub fn on(&self, screen: Bounds) -> [Point; 2] {
        let point = |[x, y]: [f64; 2]| Point {
            x: (x * screen.width() as f64) as i64,
            y: (y * screen.height() as f64) as i64,
        };
        self.ends.map(|end| screen.nearest_to(point(end)))
    }
}

pub struct Touches {
    adb: Adb,
    lines: Lines<BufReader<TcpStream>>,
    /// By path, each axis's least and greatest value. Some phones list more panels than they have.
    panels: HashMap<String, [(f64, f64); 2]>,
    /// An axis that has not changed is not reported again, not even for a new touch.
    position: [f64; 2],
    is_first_finger: bool,
}

impl Touches {
    pub(super) async fn follow(adb: &Adb) -> Outcome<Self> {
        let listing = adb.shell("getevent -lp").await?.text();
        let panels = HashMap::from_iter(listing.split("add device").filter_map(touchscreen));
        if panels.is_empty() {
            return Err(DeviceError::Unable(format!(
                "{} lists no touchscreen. Leave out --touch, and use the page",
                adb.serial
            )));
        }
        let lines = BufReader::new(adb.follow("getevent -lt").await?).lines();
        Ok(Self { adb: adb.clone(), lines, panels, position: [0.0; 2], is_first_finger: true })
    }

    /// Waits until a finger has come down and lifted.
    pub async fn next(&mut self) -> Outcome<Stroke> {
        let (mut is_down, mut start) = (false, None);
        while let Ok(Some(line)) = self.lines.next_line().await {
            let Some((time, event)) = line.trim_start_matches('[').split_once(']') else {
                continue;
            };
            let time = time.trim().parse::<f64>().unwrap_or_default();
            let [path, .., code, value] = Vec::from_iter(event.split_whitespace())[..] else {
                continue;
            };
            let Some(&ranges) = self.panels.get(path.trim_end_matches(':')) else { continue };
            let number = u32::from_str_radix(value, 16).unwrap_or_default();
            match (code, AXES.iter().position(|axis| *axis == code)) {
                ("ABS_MT_SLOT", _) => self.is_first_finger = number == 0,
                ("BTN_TOUCH", _) => is_down = value == "DOWN",
                ("SYN_REPORT", _) if is_down => drop(start.get_or_insert((self.position, time))),
                ("SYN_REPORT", _) => {
                    let Some((from, since)) = start else { continue };
                    let turns = self.quarter_turns().await?;
                    return Ok(Stroke::new(
                        [from, self.position].map(|end| turned(end, turns)),
                        time - since >= HELD_SECONDS,
                    ));
                }
                _ if !self.is_first_finger => {}
                ("ABS_MT_TRACKING_ID", _) => is_down = number != u32::MAX,
                (_, Some(axis)) => {
                    let (least, greatest) = ranges[axis];
                    self.position[axis] = (f64::from(number) - least) / (greatest - least + 1.0);
                }
                _ => {}
            }
        }
        Err(DeviceError::Lost(format!(
            "{} stopped reporting touches. Check its connection with `adb devices`",
            self.adb.serial
        )))
    }

    async fn quarter_turns(&self) -> Outcome<u32> {
        let said = self.adb.shell("dumpsys input | grep Viewport").await?.text();
        let own = said.lines().find(|line| line.contains("displayId=0,")).unwrap_or(&said);
        let digit =
            own.split_once("orientation=").and_then(|(_, rest)| rest.chars().next()?.to_digit(4));
        Ok(digit.unwrap_or(0))
    }
}

fn touchscreen(description: &str) -> Option<(String, [(f64, f64); 2])> {
    let path = description.split_whitespace().find(|word| word.starts_with("/dev/input/"))?;
    let range = |axis: &str| {
        let line = description.lines().find(|line| line.contains(axis))?;
        let figure = |name: &str| line.split_once(name)?.1.split(',').next()?.trim().parse().ok();
        figure("min ").zip(figure("max "))
    };
    Some((path.to_owned(), [range(AXES[0])?, range(AXES[1])?]))
}

/// The panel reports as if the device were upright.
fn turned([x, y]: [f64; 2], quarter_turns: u32) -> [f64; 2] {
    match quarter_turns {
        1 => [y, 1.0 - x],
        2 => [1.0 - x, 1.0 - y],
        3 => [1.0 - y, x],
        _ => [x, y],
    }
}
