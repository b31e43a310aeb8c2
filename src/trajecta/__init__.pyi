from .api.analyses import analyse as analyse
from .api.analyses import classify as classify
from .api.analyses import cluster_trajectories as cluster_trajectories
from .api.analyses import find_patterns as find_patterns
from .api.analyses import fit_mixture as fit_mixture
from .api.analyses import load_model as load_model
from .api.analyses import viral_load_features as viral_load_features
from .api.arrays import consensus as consensus
from .api.arrays import pairwise_distances as pairwise_distances
from .api.arrays import ward_linkage as ward_linkage
from .api.result import Result as Result
from .cohort.cohort import Cohort as Cohort
from .cohort.plan import ReadPlan as ReadPlan
from .methods.base import Method as Method
from .methods.mixture.method import TrajectoryMixture as TrajectoryMixture
from .methods.mixture.model import MixtureModel as MixtureModel
from .methods.model import Model as Model
from .methods.patterns.method import ViralLoadPatterns as ViralLoadPatterns
from .methods.patterns.model import PatternModel as PatternModel
from .methods.patterns.radial_classifier import RadialCentroidClassifier as RadialCentroidClassifier
from .methods.shapes.method import ShapeClusters as ShapeClusters
from .methods.shapes.model import ClusterModel as ClusterModel
from .numerics.consensus import Consensus as Consensus
from .reading.read import read_cohort as read_cohort
from .runtime.errors import TrajectaError as TrajectaError
from .simulate.clinic import simulate_cohort as simulate_cohort

__version__: str
