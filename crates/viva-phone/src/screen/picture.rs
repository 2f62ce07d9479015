//! A screenshot at the size that models are shown, and the one mapping between it and the screen.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageReader, Limits, Rgb, RgbImage};
use viva_files::InvalidInput;

use super::{Bounds, Point};

/// Providers scale a larger image down themselves, and coordinates would then be off.
const MAX_SIDE: u32 = 1400;
const MAX_SCREEN_SIDE: u32 = 8192;
const JPEG_QUALITY: u8 = 85;
/// The share of pixels that a status bar's clock or a caret may change.
const FLICKER: f64 = 0.001;
/// By so much a button darkens where it was touched.
const SHADE: u8 = 48;

#[derive(Clone)]
pub struct Picture {
    pub(super) pixels: RgbImage,
    /// So many of the screen's pixels lie along each of its own.
    factor: i64,
}

impl Picture {
    /// A PNG, JPEG or WebP of the whole screen. An error gives the cause alone.
    pub fn decode(bytes: &[u8]) -> Result<Self, InvalidInput> {
        let mut reader = ImageReader::new(Cursor::new(bytes))
            .with_guessed_format()
            .map_err(|error| error.to_string())?;
        let mut limits = Limits::default();
        (limits.max_image_width, limits.max_image_height) =
            (Some(MAX_SCREEN_SIDE), Some(MAX_SCREEN_SIDE));
        reader.limits(limits);
        let image = reader.decode().map_err(|error| error.to_string())?;
        let size = (image.width(), image.height());
        Ok(match image {
            DynamicImage::ImageRgba8(pixels) => Self::shrunk(&pixels, 4, size),
            other => Self::shrunk(&other.into_rgb8(), 3, size),
        })
    }

    /// Black, for a screen of that size.
    pub fn blank(width: i64, height: i64) -> Self {
        let [width, height] =
            [width, height].map(|side| side.clamp(1, MAX_SCREEN_SIDE.into()) as u32);
        let factor = factor_for(width, height);
        Self { pixels: RgbImage::new(width / factor, height / factor), factor: factor.into() }
    }

    fn shrunk(samples: &[u8], channels: usize, (width, height): (u32, u32)) -> Self {
        let factor = factor_for(width, height);
        let (step, stride) = (factor as usize, width as usize * channels);
        let mean = |x: u32, y: u32| {
            let mut sums = [0; 3];
            for row in y as usize * step..(y as usize + 1) * step {
                let start = row * stride + x as usize * step * channels;
                for pixel in samples[start..start + step * channels].chunks_exact(channels) {
                    sums = [0, 1, 2].map(|channel| sums[channel] + u32::from(pixel[channel]));
                }
            }
            Rgb(sums.map(|sum| (sum / (factor * factor)) as u8))
        };
        Self {
            pixels: RgbImage::from_fn(width / factor, height / factor, mean),
            factor: factor.into(),
        }
    }

    /// In its own pixels.
    pub fn bounds(&self) -> Bounds {
        [0, 0, self.pixels.width().into(), self.pixels.height().into()].into()
    }

    pub fn screen_bounds(&self) -> Bounds {
        <[i64; 4]>::from(self.bounds()).map(|edge| edge * self.factor).into()
    }

    pub fn bounds_of(&self, on_screen: Bounds) -> Bounds {
        <[i64; 4]>::from(on_screen).map(|edge| edge / self.factor).into()
    }

    pub fn point_of(&self, on_screen: Point) -> Point {
        Point { x: on_screen.x / self.factor, y: on_screen.y / self.factor }
    }

    /// `None` outside the picture.
    pub fn screen_point(&self, own: Point) -> Option<Point> {
        let scaled = |along: i64| along * self.factor + self.factor / 2;
        self.bounds().contains(own).then(|| Point { x: scaled(own.x), y: scaled(own.y) })
    }

    /// `bounds` are in its own pixels.
    pub(crate) fn fill(&mut self, bounds: Bounds, colour: [u8; 3]) {
        let Bounds { left, top, right, bottom } = bounds.clipped(self.bounds());
        for y in top..bottom {
            (left..right).for_each(|x| self.pixels.put_pixel(x as u32, y as u32, Rgb(colour)));
        }
    }

    /// All of one colour.
    pub fn is_blank(&self) -> bool {
        self.pixels.pixels().all(|pixel| Some(pixel) == self.pixels.get_pixel_checked(0, 0))
    }

    pub fn looks_like(&self, other: &Self) -> bool {
        let pairs = self.pixels.pixels().zip(other.pixels.pixels());
        let changed = pairs
            .filter(|(own, other)| {
                (0..3).any(|channel| own[channel].abs_diff(other[channel]) > SHADE)
            })
            .count() as f64;
        self.bounds() == other.bounds() && changed <= FLICKER * self.bounds().area() as f64
    }

    pub fn jpeg(&self) -> Vec<u8> {
        let mut jpeg = Vec::new();
        // Memory takes any write, and the sides are within what JPEG allows.
        let _ = JpegEncoder::new_with_quality(&mut jpeg, JPEG_QUALITY).encode_image(&self.pixels);
        jpeg
    }
}

fn factor_for(width: u32, height: u32) -> u32 {
    width.max(height).div_ceil(MAX_SIDE).min(width.min(height)).max(1)
}
