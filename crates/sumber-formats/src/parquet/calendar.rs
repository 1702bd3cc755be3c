//! Files from Spark 2, and those written for it, count old days by the Julian calendar. Spark
//! converts them. Sumber refuses them, which only ancient values make necessary.

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::min;
use arrow::datatypes::{DataType as Arrow, Date32Type, TimeUnit, TimestampMicrosecondType};
use parquet::basic::Type as Physical;
use sumber::{Context, Error, Options, Result};

use super::VERSION_KEY;
use super::file::ParquetFile;

/// 1582-10-15.
const FIRST_COMMON_DAY: i32 = -141_427;
/// 1900-01-01T00:00:00Z. Before it, the two calendars also disagree about time zones.
const FIRST_COMMON_MICROSECOND: i64 = -2_208_988_800_000_000;

/// Whether the options and settings say that files of unknown origin may be Julian.
pub(super) fn is_julian_by_default(options: &Options, cx: &Context) -> bool {
    ["datetimeRebaseMode", "int96RebaseMode"].iter().any(|name| {
        let mode =
            options.get(name).or(cx.settings().get(&format!("spark.sql.parquet.{name}InRead")));
        mode.is_some_and(|mode| !mode.eq_ignore_ascii_case("corrected"))
    })
}

pub(super) fn is_julian(file: &ParquetFile, by_default: bool) -> bool {
    let Some(version) = file.note(VERSION_KEY) else {
        return by_default;
    };
    let has_int96 = file.leaves().iter().any(|leaf| leaf.physical_type() == Physical::INT96);
    version < "3.0.0"
        || file.note("org.apache.spark.legacyDateTime").is_some()
        || (has_int96 && (version < "3.1.0" || file.note("org.apache.spark.legacyINT96").is_some()))
}

/// Refuses the values of a Julian file that the calendars disagree about.
pub(super) fn check_modern(array: &ArrayRef) -> Result<()> {
    let is_ancient = match array.data_type() {
        Arrow::Struct(_) => return array.as_struct().columns().iter().try_for_each(check_modern),
        Arrow::List(_) => return check_modern(array.as_list::<i32>().values()),
        Arrow::Map(..) => {
            return array.as_map().entries().columns().iter().try_for_each(check_modern);
        }
        Arrow::Date32 => {
            min(array.as_primitive::<Date32Type>()).is_some_and(|day| day < FIRST_COMMON_DAY)
        }
        Arrow::Timestamp(TimeUnit::Microsecond, Some(_)) => {
            min(array.as_primitive::<TimestampMicrosecondType>())
                .is_some_and(|t| t < FIRST_COMMON_MICROSECOND)
        }
        _ => false,
    };
    if !is_ancient {
        return Ok(());
    }
    Err(Error::unsupported(
        "dates before 1582-10-15 and timestamps before 1900 in Spark 2's calendar \
         (`datetimeRebaseMode`, `int96RebaseMode`)",
    ))
}
