"""[]"""


def zeroed(where):
    def change(array):
        array[where] = 0
        return array

    return change
