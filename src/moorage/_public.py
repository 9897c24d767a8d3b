"""Where each name in `moorage.__all__` comes from."""

from moorage.api.affinity import Affinity as Affinity
from moorage.api.binding import Binding as Binding
from moorage.api.cluster import Cluster as Cluster
from moorage.api.placement import Placement as Placement
from moorage.api.placement import SpreadConstraint as SpreadConstraint
from moorage.api.placement import Strategy as Strategy
from moorage.api.selectors import LabelSelector as LabelSelector
from moorage.fleet.arrays import Ints as Ints
from moorage.fleet.arrays import Mask as Mask
from moorage.fleet.capacity import Limit as Limit
from moorage.fleet.fleet import Fleet as Fleet
from moorage.framework.bounds import Bounds as Bounds
from moorage.framework.candidates import Candidate as Candidate
from moorage.framework.candidates import Candidates as Candidates
from moorage.framework.cycle import Cycle as Cycle
from moorage.framework.handle import Handle as Handle
from moorage.framework.outcomes import NO_OPINION as NO_OPINION
from moorage.framework.outcomes import SKIP as SKIP
from moorage.framework.outcomes import Estimate as Estimate
from moorage.framework.outcomes import Refusal as Refusal
from moorage.framework.outcomes import SchedulingError as SchedulingError
from moorage.framework.outcomes import Skip as Skip
from moorage.framework.outcomes import Unschedulable as Unschedulable
from moorage.framework.plugin import Args as Args
from moorage.framework.plugin import Plugin as Plugin
from moorage.schema.quantity import Quantity as Quantity
