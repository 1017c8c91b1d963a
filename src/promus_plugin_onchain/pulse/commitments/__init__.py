"""Making, keeping, reading and disclosing commitments. Importing this loads web3."""

from promus_plugin_onchain.pulse.commitments.attesters import RECORD_KEYS, public_records
from promus_plugin_onchain.pulse.commitments.commitment import (
    SELF_ATTESTER,
    Commitment,
    Score,
    State,
    Tally,
)
from promus_plugin_onchain.pulse.commitments.commitments import Commitments, Insight
from promus_plugin_onchain.pulse.commitments.disclosure import Disclosure, verify_disclosure
from promus_plugin_onchain.pulse.commitments.making import check_reasoning
from promus_plugin_onchain.pulse.commitments.promises import Promise
from promus_plugin_onchain.pulse.commitments.records import Records, open_records
from promus_plugin_onchain.pulse.commitments.sweeper import Sweeper, Swept

__all__ = [
    "RECORD_KEYS",
    "SELF_ATTESTER",
    "Commitment",
    "Commitments",
    "Disclosure",
    "Insight",
    "Promise",
    "Records",
    "Score",
    "State",
    "Sweeper",
    "Swept",
    "Tally",
    "check_reasoning",
    "open_records",
    "public_records",
    "verify_disclosure",
]
