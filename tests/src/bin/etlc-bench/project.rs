//! A generated project of any size.

use etlc_tests::Project;

/// The table that every load joins.
pub const SHARED_FILE: &str = "regions.etl";

pub fn file(load: usize) -> String {
    format!("group_{}/load_{load}.etl", load / 100)
}

/// Chains of four loads, a file for each, with 20 columns, a join and four expressions.
pub fn chains(loads: usize) -> Project {
    let layers = [
        ("", "replace"),
        ("  key (id)\n", "upsert { missing: keep }"),
        ("  key (id)\n", "upsert { missing: delete }"),
        ("  since: date\n  until: date\n  key (id)\n  history (since, until)\n", "history { missing: close }"),
    ];
    let repeated = (0..6).map(|n| format!("  name_{n}: text\n  price_{n}: decimal(12, 2)\n  day_{n}: date\n"));
    let columns = format!("  id: bigint\n  region_id: int\n{}", repeated.collect::<String>());
    let project = Project::empty();
    project.write(SHARED_FILE, "source ref.regions full {\n  region_id: int\n  region: text\n  key (region_id)\n}\n");
    for (n, (properties, strategy)) in layers.into_iter().cycle().take(loads).enumerate() {
        let (source, input) = match n % layers.len() {
            0 => (format!("source src.s{n} full {{\n{columns}}}\n\n"), format!("src.s{n}")),
            _ => (String::new(), format!("dw.t{}", n - 1)),
        };
        let text = format!(
            "{source}target dw.t{n} {{\n{columns}{properties}}}

load t{n} {{
  from {input} s
  left join ref.regions r on r.region_id = s.region_id
  where s.id > 0
  into dw.t{n}
  strategy {strategy}
  map {{
    name_0 = lower(trim(s.name_0))
    name_1 = coalesce(r.region, s.name_1)
    name_2 = case when s.price_0 > 50 then 'dear' else 'cheap' end
    price_1 = s.price_1 - s.price_2 * 3
  }}
}}
"
        );
        project.write(file(n), text);
    }
    project
}
