//! The source tables. Loads make them, so that the data needs no SQL of any one engine.

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// An integer key and 10 columns.
    Plain,
    TextKey,
    HundredColumns,
    HalfChanged,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Day {
    First,
    /// 2% of the keys have changed, 0.5% are new and 0.5% are gone.
    Full,
    /// The 1% that have changed, and the new ones.
    Delta,
    /// A day after the delta: 100 keys, however many the target has.
    Few,
}

impl Shape {
    pub const ALL: [(Self, &str); 4] = [
        (Self::Plain, ""),
        (Self::TextKey, ", text key"),
        (Self::HundredColumns, ", 100 columns"),
        (Self::HalfChanged, ", 50% changed"),
    ];

    pub fn key(self) -> &'static str {
        if self == Self::TextKey { "shop, code" } else { "id" }
    }

    pub fn texts(self) -> Vec<String> {
        (1..=if self == Self::HundredColumns { 96 } else { 6 }).map(|n| format!("v{n}")).collect()
    }

    pub fn columns(self) -> String {
        let key = if self == Self::TextKey { "shop: varchar(20), code: varchar(40)" } else { "id: bigint" };
        format!("{key}, {}: text, score: int, price: decimal(12,2), born: date", self.texts().join(": text, "))
    }

    /// It has one load for each day, which is named as its table is, and reads the numbers below 1,000.
    pub fn project(self, keys: usize) -> String {
        let all = keys + keys / 200;
        let mut text = format!(
            "source numbers full {{ n: int }}
            view ids {{
              from numbers a join numbers b on b.n >= 0 join numbers c on c.n <= {millions}
              where c.n * 1000 + a.n <= {thousands}
              select {{ i = (c.n * 1000 + a.n) * 1000 + b.n }}
            }}",
            millions = all / 1_000_000,
            thousands = all / 1_000,
        );
        let key = match self {
            Self::TextKey => "shop = 'shop ' || cast(i % 97 as text), code = 'article no. ' || cast(i as text)",
            _ => "id = i",
        };
        let value = |(name, n)| format!("{name} = 'value {n} of ' || cast(i % {} as text), ", 10_u32.pow(n % 7));
        let values: String = self.texts().into_iter().zip(1_u32..).map(value).collect();
        let changed = |usual: &str| if self == Self::HalfChanged { "i % 2 = 1" } else { usual }.to_owned();
        for day in Day::ALL {
            let (changes, stays, new) = match day {
                Day::First => ("false".to_owned(), "true".to_owned(), keys),
                Day::Full => (changed("i % 50 = 3"), "i % 200 <> 7".to_owned(), all),
                Day::Delta => (changed("i % 100 = 3"), changed("i % 100 = 3"), all),
                Day::Few => ("true".to_owned(), format!("i % {} = 0", keys.div_ceil(100)), keys),
            };
            text += &format!(
                "\ntarget {table} {{ {columns}, day: date }}
                load {table} {{
                  from ids where i < {keys} and {stays} or i >= {keys} and i < {new}
                  into {table} strategy replace
                  map {{
                    {key}, {values}price = i % 100000 * 0.01, born = date '1970-01-01' + i % 15000, day = @run_date
                    score = i % 1000 + case when {changes} then 1 else 0 end
                  }}
                }}",
                table = day.table(),
                columns = self.columns(),
            );
        }
        text
    }
}

impl Day {
    pub const ALL: [Self; 4] = [Self::First, Self::Full, Self::Delta, Self::Few];

    pub fn table(self) -> &'static str {
        ["feed_first", "feed_full", "feed_delta", "feed_few"][self as usize]
    }

    pub fn date(self) -> &'static str {
        ["2024-03-01", "2024-03-02", "2024-03-02", "2024-03-03"][self as usize]
    }
}
