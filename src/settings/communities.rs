//! A community's own threshold and rules.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de};

use super::{RoutingSettings, Rule};
use crate::contract::{CommunityKey, Id};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommunitySettings {
    name: Id,
    threshold: Option<f64>,
    /// These two add to the rules that all communities share.
    #[serde(default)]
    to_users: Rule,
    #[serde(default)]
    to_factual_qa: Rule,
}

impl RoutingSettings {
    pub fn threshold_in(&self, community: CommunityKey) -> f64 {
        self.communities.get(&community).and_then(|own| own.threshold).unwrap_or(self.threshold)
    }

    /// The rules that send a community's questions to users, and those that send them to factual QA.
    pub fn rules_in(&self, community: CommunityKey) -> [impl Iterator<Item = &Rule>; 2] {
        let own = self.communities.get(&community);
        [(own.map(|own| &own.to_users), &self.to_users), (own.map(|own| &own.to_factual_qa), &self.to_factual_qa)]
            .map(|(own, shared)| own.into_iter().chain([shared]))
    }
}

/// They are a list and not a table, since the keys of a table would lose their letter case and their dots.
pub(super) fn by_key<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<BTreeMap<CommunityKey, CommunitySettings>, D::Error> {
    let mut all = BTreeMap::new();
    for community in Vec::<CommunitySettings>::deserialize(from)? {
        let name = community.name.clone();
        if community.threshold.is_some_and(|threshold| !(0.0..=1.0).contains(&threshold)) {
            return Err(de::Error::custom(format!("the threshold of {name} must be between 0 and 1")));
        }
        if all.insert(CommunityKey::of(Some(&name)), community).is_some() {
            return Err(de::Error::custom(format!("{name} is listed twice")));
        }
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use crate::settings::Settings;

    #[test]
    fn a_misspelt_repeated_or_impossible_entry_is_refused() {
        for (entries, cause) in [
            ("{ name = 'a', treshold = 0.6 }", "treshold"),
            ("{ name = 'a', to_users = { tag = ['x'] } }", "tag"),
            ("{ name = 'a', threshold = 60 }", "between 0 and 1"),
            ("{ name = 'a' }, { name = 'a' }", "twice"),
        ] {
            let error = Settings::from_toml(&format!("routing.communities = [{entries}]")).err().unwrap();
            assert!(format!("{error:#}").contains(cause), "{error:#}");
        }
    }
}
