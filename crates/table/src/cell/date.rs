//! From a cell's text to a date or a time, in nanoseconds, and back.
//!
//! chrono does the calendar arithmetic. The parser is ours because chrono's needs the format in
//! advance, and this one accepts any common format and returns every order that a date may have.

use chrono::{DateTime, Datelike, NaiveDate};

use super::order::ParsedDate;

pub const SECOND: i128 = 1_000_000_000;
pub const DAY: i128 = 86_400 * SECOND;

/// Two digits stand for 1969 to 2068 in POSIX.
pub const USUAL_FIRST_YEAR: i32 = 1969;

/// Names of time zones, and their hours ahead of UTC. Those that two zones share are left out, but
/// for the ones of the United States, which RFC 2822 defines.
const ZONES: [(&str, i8); 19] = [
    ("EST", -5),
    ("EDT", -4),
    ("CST", -6),
    ("CDT", -5),
    ("MST", -7),
    ("MDT", -6),
    ("PST", -8),
    ("PDT", -7),
    ("WET", 0),
    ("WEST", 1),
    ("BST", 1),
    ("CET", 1),
    ("CEST", 2),
    ("EET", 2),
    ("EEST", 3),
    ("JST", 9),
    ("KST", 9),
    ("AEST", 10),
    ("AEDT", 11),
];

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Reads a date, which a time and then an offset may follow. With no offset, it counts as UTC. Two
/// digits stand for one of the 100 years from `first_year` on.
pub fn date(cell: &str, first_year: i32) -> Option<ParsedDate> {
    let mut text = Scanner(cell);
    if text.name(&WEEKDAYS).is_some() {
        text.gap();
    }
    if let instant @ Some(_) = Scanner(text.0).with_year_last() {
        return Some(ParsedDate {
            day_first: instant,
            month_first: instant,
            year_first: instant,
            is_short: false,
        });
    }
    let (days, is_short) = text.days(first_year.into())?;
    let mut time = 0;
    if !matches!(text.0, "" | ".") {
        (text.word("T") || text.word(":") || text.word(" at ") || text.gap()).then_some(())?;
        time = text.time_in_utc()?;
        text.0.is_empty().then_some(())?;
    }
    let [day_first, month_first, year_first] = days.map(|days| Some(days? * DAY + time));
    day_first.or(month_first).or(year_first).map(|_| ParsedDate {
        day_first,
        month_first,
        year_first,
        is_short,
    })
}

/// Reads a time of day, whose hours may pass 24, or a duration such as `-2 days +04:30:00`.
pub fn time(cell: &str) -> Option<i128> {
    let mut text = Scanner(cell);
    let sign = if text.word("-") { -1 } else { 1 };
    let mut after = Scanner(text.0);
    let time = match after.digits(1, 9).filter(|_| after.word(" days") || after.word(" day")) {
        Some(days) if after.0.is_empty() => return Some(sign * days * DAY),
        Some(days) => {
            text = Scanner(after.0.trim_start_matches([',', ' ', '+']));
            sign * days * DAY + text.clock(":", 2)?
        }
        None => sign * text.clock(":", 9)?,
    };
    text.0.is_empty().then_some(time)
}

/// Whether `cell` starts with the name of a month or a weekday.
pub fn starts_with_name(cell: &str) -> bool {
    Scanner(cell).name(&MONTHS).or_else(|| Scanner(cell).name(&WEEKDAYS)).is_some()
}

fn day_of(instant: i128) -> Option<NaiveDate> {
    let seconds = instant.div_euclid(SECOND).try_into().ok()?;
    DateTime::from_timestamp(seconds, 0).map(|date| date.date_naive())
}

pub fn year_of(instant: i128) -> i32 {
    day_of(instant).map_or(0, |day| day.year())
}

/// From 1 to 12.
pub fn month_of(instant: i128) -> Option<u32> {
    day_of(instant).map(|day| day.month())
}

/// As in 2020-04-03, or 2020-04-03 14:30:00.
pub fn spell_date(instant: i128) -> String {
    match (day_of(instant), instant.rem_euclid(DAY)) {
        (Some(day), 0) => day.to_string(),
        (Some(day), time) => format!("{day} {}", spell_time(time)),
        (None, _) => format!("{} seconds from 1970", instant / SECOND),
    }
}

/// As in 14:30:00, or 14:30:00.25.
pub fn spell_time(time: i128) -> String {
    let (sign, size) = (if time < 0 { "-" } else { "" }, time.unsigned_abs());
    let (seconds, fraction) = (size / SECOND as u128, format!(".{:09}", size % SECOND as u128));
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("{sign}{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

fn full_year(digits: i128, first_year: i128) -> i128 {
    first_year + (digits - first_year).rem_euclid(100)
}

fn days_since_1970(year: i128, month: i128, day: i128) -> Option<i128> {
    let date = NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32)?;
    Some(date.signed_duration_since(DateTime::UNIX_EPOCH.date_naive()).num_days().into())
}

/// What is left of a cell.
struct Scanner<'a>(&'a str);

impl<'a> Scanner<'a> {
    /// As C and Java print it: `Apr 13 14:30:00 UTC 2020`.
    fn with_year_last(&mut self) -> Option<i128> {
        let month = self.name(&MONTHS)?;
        self.gap();
        let day = self.day()?;
        self.gap();
        let time = self.time_in_utc()?;
        self.gap();
        let days = days_since_1970(self.digits(4, 4)?, month, day)?;
        self.0.is_empty().then_some(days * DAY + time)
    }

    /// The clock and the offset of a date. Oracle and Db2 write 14.30.00, and ISO 8601 allows 143000.
    fn time_in_utc(&mut self) -> Option<i128> {
        let start = self.0;
        let clock = [":", ".", ""].into_iter().find_map(|mark| {
            self.0 = start;
            self.clock(mark, 2)
        });
        Some(clock.filter(|&time| time <= DAY + SECOND)? - self.offset()?)
    }

    /// The date under each order, and whether its year has two digits.
    fn days(&mut self, first_year: i128) -> Option<([Option<i128>; 3], bool)> {
        let plain = |year, month, day| Some(([days_since_1970(year, month, day); 3], false));
        let full_year = |digits| full_year(digits, first_year);
        let with_year = |text: &mut Self, month, day| match text.digits(4, 4) {
            Some(year) => plain(year, month, day),
            None => plain(full_year(text.digits(2, 2)?), month, day).map(|(days, _)| (days, true)),
        };
        if let Some(month) = self.name(&MONTHS) {
            // Excel shows a month as Jan-20, and a day as 20-Jan.
            if self.0.len() == "-yy".len() && self.word("-") {
                return with_year(self, month, 1);
            }
            self.gap();
            if let Some(year) = self.digits(4, 4) {
                return plain(year, month, 1);
            }
            let day = self.day()?;
            self.gap();
            return with_year(self, month, day);
        }
        if let Some(digits) = self.digits(8, 8) {
            return plain(digits / 10_000, digits / 100 % 100, digits % 100);
        }
        if let Some(year) = self.digits(4, 4) {
            let mark = ["-", "/", ". ", ".", " "].into_iter().find(|mark| self.word(mark))?;
            if mark == "-" && self.0.len() == 2 {
                return plain(year, self.digits(2, 2)?, 1);
            }
            let month =
                self.name(&MONTHS).or_else(|| (mark != " ").then(|| self.digits(1, 2))?)?;
            self.word(mark).then_some(())?;
            return plain(year, month, self.digits(1, 2)?);
        }
        let length = self.0.len();
        let first = self.day()?;
        let is_padded = length - self.0.len() == 2;
        let mark = ["-", "/", "."].into_iter().find(|mark| self.word(mark));
        self.word(" ");
        if let Some(month) = self.name(&MONTHS) {
            self.gap();
            return with_year(self, month, first);
        }
        if mark == Some("/")
            && length == "mm/yyyy".len()
            && let Some(year) = self.digits(4, 4)
        {
            return plain(year, first, 1);
        }
        let second = self.digits(1, 2)?;
        self.word(mark?).then_some(())?;
        self.word(" ");
        // 1.2.10 is more likely a version than a date.
        let may_be_short = mark == Some("/") || length - self.0.len() == "dd.mm.".len();
        let short = may_be_short.then(|| self.digits(2, 2)).flatten();
        let year = short.map(full_year).or_else(|| self.digits(4, 4))?;
        let day_first = days_since_1970(year, second, first);
        let year_first = short.and_then(|day| days_since_1970(full_year(first), second, day));
        let days = match mark {
            Some(".") => {
                [day_first, day_first, if short.is_some() { year_first } else { day_first }]
            }
            _ => {
                [day_first, days_since_1970(year, first, second), year_first.filter(|_| is_padded)]
            }
        };
        Some((days, short.is_some()))
    }

    fn day(&mut self) -> Option<i128> {
        let day = self.digits(1, 2)?;
        let _ = ["st", "nd", "rd", "th"].into_iter().any(|ending| self.word(ending));
        Some(day)
    }

    /// A time with `mark` between its parts, and up to `hour_digits` in the first.
    fn clock(&mut self, mark: &str, hour_digits: usize) -> Option<i128> {
        let (mut hours, minutes, seconds) = if mark.is_empty() {
            let digits = self.digits(6, 6)?;
            (digits / 10_000, digits / 100 % 100, Some(digits % 100))
        } else {
            let hours = self.digits(1, hour_digits)?;
            self.word(mark).then_some(())?;
            let minutes = self.digits(2, 2)?;
            (hours, minutes, if self.word(mark) { Some(self.digits(2, 2)?) } else { None })
        };
        (minutes < 60 && seconds <= Some(60)).then_some(())?;
        let mut fraction = 0;
        if seconds.is_some() && (self.word(".") || self.word(",")) {
            let digits = self.run(u8::is_ascii_digit);
            let padded = digits.bytes().chain([b'0'; 9]).take(9);
            fraction = padded.fold(0, |sum, digit| 10 * sum + i128::from(digit - b'0'));
        }
        let mut after = Scanner(self.0.trim_start());
        let halves = [("am", 0), ("a.m.", 0), ("pm", 12), ("p.m.", 12)];
        if let Some((_, start)) = halves.into_iter().find(|(half, _)| after.word(half)) {
            hours = (hours <= 12).then_some(hours % 12 + start)?;
            self.0 = after.0;
        }
        Some(((hours * 60 + minutes) * 60 + seconds.unwrap_or(0)) * SECOND + fraction)
    }

    /// How far the clock is ahead of UTC.
    fn offset(&mut self) -> Option<i128> {
        self.word(" ");
        if let Some(&(_, hours)) = ZONES.iter().find(|(name, _)| self.word(name)) {
            return Some(i128::from(hours) * 3600 * SECOND);
        }
        let _ = self.word("Z") || self.word("UTC") || self.word("GMT");
        let Some((_, sign)) = [("+", 1), ("-", -1)].into_iter().find(|(mark, _)| self.word(mark))
        else {
            return Some(0);
        };
        let (hours, minutes) = match self.digits(4, 4) {
            Some(digits) => (digits / 100, digits % 100),
            None => (self.digits(1, 2)?, if self.word(":") { self.digits(2, 2)? } else { 0 }),
        };
        // Go and Java name the zone too, as in `+0200 CEST` and `+02:00[Europe/Paris]`.
        let is_zone = |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase());
        if self.0.strip_prefix(' ').is_some_and(is_zone)
            || self.0.starts_with('[') && self.0.ends_with(']')
        {
            self.0 = "";
        }
        (hours < 24 && minutes < 60).then_some(sign * (hours * 60 + minutes) * 60 * SECOND)
    }

    /// The place, from 1, of the one among `names` that comes next, whole or cut short.
    fn name(&mut self, names: &[&str]) -> Option<i128> {
        let mut after = Scanner(self.0);
        let word = after.run(u8::is_ascii_alphabetic);
        let place = names.iter().position(|name| word.len() >= 3 && Scanner(name).word(word))?;
        self.0 = after.0;
        Some(place as i128 + 1)
    }

    /// The number that comes next, if it has that many digits.
    fn digits(&mut self, fewest: usize, most: usize) -> Option<i128> {
        let mut after = Scanner(self.0);
        let digits = after.run(u8::is_ascii_digit);
        (fewest..=most).contains(&digits.len()).then(|| self.0 = after.0)?;
        digits.parse().ok()
    }

    /// Passes what may stand between words, and says whether there was any.
    fn gap(&mut self) -> bool {
        !self.run(|byte| b" ,.-/".contains(byte)).is_empty()
    }

    /// Passes `word`, in any letter case, if it comes next.
    fn word(&mut self, word: &str) -> bool {
        let split = self.0.split_at_checked(word.len());
        let found = split.filter(|(start, _)| start.eq_ignore_ascii_case(word));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    /// Passes the ASCII characters for which `belongs` holds.
    fn run(&mut self, belongs: impl Fn(&u8) -> bool) -> &'a str {
        let run;
        (run, self.0) = self.0.split_at(self.0.bytes().take_while(belongs).count());
        run
    }
}
