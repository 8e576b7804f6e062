"""One tree grower, behind rpart, randomForest and the importance filter."""
