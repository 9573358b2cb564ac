//! One rule for time: every epoch unit is read in that unit, a zero time is no time, and an impossible one is refused.

use jiff::civil::{self, Date, DateTime};
use jiff::fmt::{rfc2822, strtime, temporal::Pieces};
use jiff::tz::Offset;

use super::spelling::{Problem, Read, Reading, number};
use super::value::Value;
use crate::contract::Time;

const NOT_A_TIME: Problem =
    Problem::Unreadable("not a time: write it like 2027-01-02T10:00:00Z, or as an epoch number");
const DAY_MILLIS: f64 = 86_400_000.0;
const EPOCH: DateTime = civil::date(1970, 1, 1).at(0, 0, 0, 0);

/// Each unit's milliseconds, and the number at which the next unit takes over. That number is the year 5138 in the one
/// and 1973 in the next, so they do not meet in practice.
const UNITS: [(f64, f64); 4] = [(1e3, 1e11), (1.0, 1e14), (1e-3, 1e17), (1e-6, 1e20)];

/// The day numbers that spreadsheets give to the years from 1990 to 2059, and the one that they give to 1970.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 32_874.0..58_440.0;
const SPREADSHEET_EPOCH_DAY: f64 = 25_569.0;

/// .NET's ticks from 2000 to 2059, which as nanoseconds would all fall around 1990.
const DOTNET_TICKS: std::ops::Range<f64> = 6.308e17..6.498e17;

/// The first day of the year 1, as Go's and .NET's zero times have it, and what Go's overflows to in nanoseconds.
const YEAR_ONE_SECONDS: f64 = -62_135_596_800.0;
const YEAR_ONE_NANOSECONDS: f64 = -6_795_364_578_871_345_152.0;

/// The zero dates of Windows, SQL Server and spreadsheets, and the Unix epoch west of Greenwich.
const ZERO_DATES: [(i16, i8, i8); 5] = [(1601, 1, 1), (1753, 1, 1), (1899, 12, 30), (1900, 1, 1), (1969, 12, 31)];

/// Dates that can be read in only one way, and the clocks that may follow them.
const DATES: [&str; 11] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d %B %Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%B %d, %Y",
    "%b %d, %Y",
    "%A, %B %d, %Y",
    "%Y年%m月%d日",
];
const CLOCKS: [&str; 6] = ["", " %H:%M", " %H:%M:%S%.f", " %H:%M:%S%.f %z", " %I:%M %p", " %I:%M:%S %p"];
const MAX_TIME_BYTES: usize = 80;

impl Read for Time {
    fn read(value: &mut Value) -> Reading<Self> {
        match (number(value), &*value) {
            (Some(number), _) => from_number(number),
            (None, Value::List(parts)) => from_clock(from_parts(parts).ok_or(NOT_A_TIME)?, Offset::UTC),
            (None, _) => from_text(value.text().filter(|text| text.len() <= MAX_TIME_BYTES).ok_or(NOT_A_TIME)?),
        }
    }
}

/// When a post was written. A small number can put events in order, but it dates no post.
pub struct Posted(pub Time);

impl Read for Posted {
    fn read(value: &mut Value) -> Reading<Self> {
        match Time::read(value)? {
            Some(time) if time < Time::FIRST_PLAUSIBLE => Err(Problem::Unreadable("as a time, that is before 1973")),
            time => Ok(time.map(Self)),
        }
    }
}

fn from_number(number: f64) -> Reading<Time> {
    let is_year_one = UNITS.iter().any(|(millis, _)| (number * millis / 1e3).round() == YEAR_ONE_SECONDS);
    if matches!(number, 0.0 | -1.0 | YEAR_ONE_NANOSECONDS) || is_year_one {
        return Ok(None);
    }
    if SPREADSHEET_DAYS.contains(&number) {
        // A day's fraction seldom comes to a whole second.
        return from_millis(((number - SPREADSHEET_EPOCH_DAY) * DAY_MILLIS / 1e3).round() * 1e3);
    }
    if DOTNET_TICKS.contains(&number) {
        return Err(Problem::Unreadable("this looks like .NET ticks: send RFC 3339 or an epoch number"));
    }
    // 20240601, 202406011030 and 20240601103000. As epoch numbers they would be in 1970, 1976 and 2611.
    if let Some(scale) = [1e4, 1e8, 1e10].into_iter().find(|scale| (1990.0..2100.0).contains(&(number / scale))) {
        let digits = format!("{:.0}", number * (1e10 / scale));
        let clock = DateTime::strptime("%Y%m%d%H%M%S", digits);
        return from_clock(clock.map_err(|_| Problem::Unreadable("there is no such date"))?, Offset::UTC);
    }
    let unit = UNITS.iter().find(|(_, end)| number < *end).ok_or(Problem::Unreadable("too large for a time"))?;
    from_millis(number * unit.0)
}

fn from_millis(millis: f64) -> Reading<Time> {
    match millis.round() as i64 {
        ..0 => Err(Problem::Unreadable("a time before 1970 is impossible here")),
        0 => Ok(None),
        millis => Ok(Some(Time::from_millis(millis))),
    }
}

fn from_clock(clock: DateTime, offset: Offset) -> Reading<Time> {
    let millis = clock.duration_since(EPOCH).as_millis() as i64 - i64::from(offset.seconds()) * 1000;
    let is_zero_date = clock.year() <= 1 || ZERO_DATES.contains(&(clock.year(), clock.month(), clock.day()));
    if is_zero_date || clock == EPOCH { Ok(None) } else { from_millis(millis as f64) }
}

/// A time with no zone is UTC.
fn from_text(text: &str) -> Reading<Time> {
    if text.is_empty() || text.starts_with("0000-00-00") {
        return Ok(None);
    }
    let bare = text.strip_suffix("UTC").or_else(|| text.strip_suffix("GMT")).unwrap_or(text).trim_ascii_end();
    if let Ok(pieces) = Pieces::parse(bare) {
        let offset = pieces.to_numeric_offset().or(pieces.time_zone_annotation().is_none().then_some(Offset::UTC));
        let clock = pieces.date().to_datetime(pieces.time().unwrap_or(civil::Time::midnight()));
        return from_clock(clock, offset.ok_or(Problem::Unreadable("a named zone needs its offset too"))?);
    }
    if let Ok(zoned) = rfc2822::parse(text) {
        return from_clock(zoned.datetime(), zoned.offset());
    }
    let formats = DATES.iter().flat_map(|date| CLOCKS.iter().map(move |clock| format!("{date}{clock}")));
    let mut readings = formats.filter_map(|format| strtime::parse(format, bare).ok());
    // A year of two digits could as well be the day.
    let reading = readings.find(|reading| reading.year() >= Some(1000)).ok_or_else(|| unreadable(text))?;
    from_clock(reading.to_datetime().map_err(|_| unreadable(text))?, reading.offset().unwrap_or(Offset::UTC))
}

fn unreadable(text: &str) -> Problem {
    let mut parts = text.split(['/', '-', 'T', ' ']).map(|part| part.parse::<i16>().ok());
    match (parts.next().flatten(), parts.next().flatten(), parts.next().flatten()) {
        (Some(..100), Some(_), Some(_)) => {
            Problem::Unreadable("day and month may be in either order: write 2027-01-02")
        }
        (Some(year), Some(month @ ..100), Some(day @ ..100)) if Date::new(year, month as i8, day as i8).is_err() => {
            Problem::Unreadable("there is no such date")
        }
        _ => NOT_A_TIME,
    }
}

/// Jackson writes a Java time as its year, month, day, hour, minute, second and nanosecond, less any zeros at the end.
fn from_parts(written: &[Value]) -> Option<DateTime> {
    let mut parts = [0; 7];
    for (index, part) in written.iter().enumerate() {
        *parts.get_mut(index)? = number(part).filter(|number| number.fract() == 0.0)? as i32;
    }
    let ([year, rest @ .., nanosecond], small) = (parts, |part: i32| i8::try_from(part).ok());
    let [month, day, hour, minute, second] = rest.map(small);
    DateTime::new(year.try_into().ok()?, month?, day?, hour?, minute?, second?, nanosecond).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(json: &str) -> Result<Option<String>, String> {
        let posted = Posted::read_spelled(&mut Value::parse(json, None).unwrap());
        posted.map(|time| time.map(|time| time.0.to_string())).map_err(|problem| problem.to_string())
    }

    #[test]
    fn every_spelling_of_an_instant_is_the_same_time() {
        for json in [
            r#""2027-01-02T10:00:00Z""#,
            r#""2027-01-02T12:00:00+02:00""#,
            r#""2027-01-02 10:00:00.000""#,
            r#""2027-01-02 11:00:00+01""#,
            r#""2027-01-02 10:00:00 UTC""#,
            r#""2027-01-02 10:00:00 +0000 UTC""#,
            r#""Sat, 02 Jan 2027 05:00:00 -0500""#,
            r#""2027/1/2 10:00""#,
            r#""02.01.2027 10:00""#,
            r#""January 2, 2027 10:00 AM""#,
            r#""1798884000""#,
            r#"{"$date":{"$numberLong":"1798884000000"}}"#,
            "1798884000.0",
            "1798884000000",
            "1798884000000000",
            "1798884000000000000",
            "46389.416666667",
            "202701021000",
            "20270102100000",
            "[2027,1,2,10,0]",
        ] {
            assert_eq!(read(json), Ok(Some("2027-01-02T10:00:00Z".into())), "{json}");
        }
        assert_eq!(read("19991231"), Ok(Some("1999-12-31T00:00:00Z".into())));
    }

    #[test]
    fn a_zero_time_is_no_time() {
        let texts =
            ["", "0", "0001-01-01T00:00:00+01:00", "1970-01-01T01:00:00+01:00", "0000-00-00 00:00:00", "1900-01-01"];
        let numbers = ["0.0", "-1", "-62135596800", "-62135596800000", "-62135596800000000", "-6795364578871345152"];
        for json in texts.map(|text| format!("{text:?}")).into_iter().chain(numbers.map(String::from)) {
            assert_eq!(read(&json), Ok(None), "{json}");
        }
    }

    #[test]
    fn an_impossible_time_is_refused_by_name() {
        for (json, cause) in [
            ("9e300", "too large"),
            ("-86400", "before 1970"),
            (r#""1815-06-18""#, "before 1970"),
            ("2024", "before 1973"),
            ("20241345", "no such date"),
            (r#""2025-02-29T10:00:00Z""#, "no such date"),
            (r#""01/02/2024""#, "either order"),
            (r#""01/02/03""#, "either order"),
            ("638712864000000000", "ticks"),
            (r#""2025-01-01T10:00[Europe/Oslo]""#, "offset"),
            ("true", "not a time"),
        ] {
            assert!(read(json).is_err_and(|problem| problem.contains(cause)), "{json}: {:?}", read(json));
        }
    }
}
