package optimize

const MaxRanges = maxRanges
