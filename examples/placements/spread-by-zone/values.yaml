# The defaults honour every spread constraint.
{}
