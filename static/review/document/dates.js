// The dates and times that a line of a document may mean, as ISO text. Those that do not exist are left out.

const LANGUAGES = ["en", "de", "es", "fr", "id", "it", "ms", "nl", "pt"];
const ORDINAL = String.raw`(?:st|nd|rd|th|er)?`;
const YEAR = String.raw`(\d{4}|\d{2})(?![\d:])`;
const YEAR_FIRST = /(?<!\d)(\d{4}) ?[-/.年] ?(\d{1,2}) ?[-/.月] ?(\d{1,2})(?!\d)|(?<!\d)((?:19|20)\d\d)(\d\d)(\d\d)(?!\d)/g;
const YEAR_LAST = new RegExp(String.raw`(?<![\d/-])(\d{1,2}) ?([-/.]) ?(\d{1,2}) ?\2 ?${YEAR}`, "g");
const DAY_FIRST = new RegExp(String.raw`(?<!\d)(\d{1,2})${ORDINAL}[-/. ]*(?:de |of )?(\p{L}{3,})[-/., ]*(?:de )?${YEAR}`, "giu");
const MONTH_FIRST = new RegExp(String.raw`(?<!\p{L})(\p{L}{3,})[-/. ]*(\d{1,2})${ORDINAL}[-/., ]+${YEAR}`, "giu");
const TIME = /(?<![\d:])(\d{1,2}):(\d\d)(:\d\d)?(?!\d)(?: ?([ap])\.?m\b)?/gi;

const plain = (word) => word.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const twoDigits = (number) => String(number).padStart(2, "0");
let monthNames;

/** The months, counted from 1, whose name begins with the word in some language. */
function monthsNamed(word) {
  monthNames ??= LANGUAGES.flatMap((language) => {
    const { format } = new Intl.DateTimeFormat(language, { month: "long" });
    return Array.from({ length: 12 }, (_, month) => [plain(format(new Date(2000, month, 15))), month + 1]);
  });
  return monthNames.filter(([name]) => name.startsWith(plain(word))).map(([, month]) => month);
}

function isoDate([year, month, day]) {
  // The rule of POSIX for a year of two digits.
  const full = year.length === 2 ? Number(year) + (year < 69 ? 2000 : 1900) : year;
  const text = `${full}-${twoDigits(month)}-${twoDigits(day)}`;
  return new Date(text).toJSON()?.startsWith(text) ? [text] : [];
}

export function datesIn(text) {
  const read = (pattern, parts) => [...text.matchAll(pattern)].flatMap((match) => parts(...match.slice(1).filter(Boolean)));
  const found = [
    ...read(YEAR_FIRST, (year, month, day) => [[year, month, day]]),
    ...read(YEAR_LAST, (first, _separator, second, year) => [[year, second, first], [year, first, second]]),
    ...read(DAY_FIRST, (day, name, year) => monthsNamed(name).map((month) => [year, month, day])),
    ...read(MONTH_FIRST, (name, day, year) => monthsNamed(name).map((month) => [year, month, day])),
  ];
  return [...new Set(found.flatMap(isoDate))];
}

export function timesIn(text) {
  const found = [...text.matchAll(TIME)].flatMap(([, hour, minute, seconds = "", half]) => {
    const hours = half && hour <= 12 ? (hour % 12) + (half.toLowerCase() === "p" ? 12 : 0) : hour;
    return hours < 24 && minute < 60 && seconds.slice(1) < 60 ? [`${twoDigits(hours)}:${minute}${seconds}`] : [];
  });
  return [...new Set(found)];
}
